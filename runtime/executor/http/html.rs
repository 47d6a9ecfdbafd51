//! A web page's main text, as Markdown.

use dom_smoothie::{Config, Readability, TextMode};
use url::Url;

/// Parsing takes time by the square of the depth, and cannot be stopped once it has begun.
const MAX_DEPTH: usize = 256;
const MAX_TAGS: usize = 200_000;
/// Elements that have no end tag, or need none.
const NOT_NESTING: [&str; 24] = [
    "area", "base", "br", "col", "dd", "dt", "embed", "hr", "img", "input", "li", "link", "meta", "option", "p",
    "param", "rt", "source", "tbody", "td", "th", "tr", "track", "wbr",
];

/// The error completes "the reply".
pub async fn main_text(page: String, url: &Url) -> Result<String, String> {
    // Links are made absolute with it, and a user name or a query may be a secret.
    let base = format!("{}{}", url.origin().ascii_serialization(), url.path());
    let extract = move || {
        refuse_extremes(&page)?;
        let config = Config { text_mode: TextMode::Markdown, ..Config::default() };
        let mut reader =
            Readability::new(page, Some(&base), Some(config)).map_err(|error| format!("cannot be read: {error}"))?;
        join_articles(&reader);
        let title = reader.get_article_title().trim().to_owned();
        // It fails only on a page with no text, such as one that a script draws.
        let text = reader.parse().map(|article| unescaped(article.text_content.trim())).unwrap_or_default();
        let has_title = title.is_empty() || text.is_empty() || text.trim_start_matches(['#', ' ']).starts_with(&title);
        Ok(if has_title { text } else { format!("# {title}\n\n{text}").trim_end().to_owned() })
    };
    tokio::task::spawn_blocking(extract).await.unwrap_or_else(|_| Err("cannot be read as HTML".into()))
}

/// The library looks for one article, and of an index page's posts would keep only the longest.
fn join_articles(reader: &Readability) {
    let mut first_under = std::collections::HashMap::new();
    let posts = reader.doc.select("article:not([class*=comment]):not([id*=comment])");
    for post in posts.nodes() {
        let first = first_under.entry(post.parent().map(|parent| parent.id)).or_insert(post);
        if let Some(content) = post.first_child().filter(|_| first.id != post.id) {
            first.append_children(&content);
        }
    }
}

/// The library puts a backslash before every full stop and bracket, which only costs a reader tokens.
fn unescaped(markdown: &str) -> String {
    let mut text = String::with_capacity(markdown.len());
    for (part, is_code) in markdown.split_inclusive('`').zip([false, true].into_iter().cycle()) {
        let mut characters = part.chars().peekable();
        while let Some(next) = characters.next() {
            let escaped =
                characters.next_if(|after| next == '\\' && !is_code && after.is_ascii_punctuation() && *after != '|');
            text.push(escaped.unwrap_or(next));
        }
    }
    text
}

fn refuse_extremes(page: &str) -> Result<(), String> {
    let mut open: Vec<&str> = Vec::new();
    let mut tags = 0;
    for tag in page.split('<').skip(1) {
        let (closes, rest) = tag.strip_prefix('/').map_or((false, tag), |rest| (true, rest));
        let name = rest.split(|next: char| !next.is_ascii_alphanumeric() && next != '-').next().unwrap_or_default();
        let is = |other: &&str| other.eq_ignore_ascii_case(name);
        let in_code =
            open.last().is_some_and(|last| ["script", "style"].iter().any(|code| code.eq_ignore_ascii_case(last)));
        if !name.starts_with(|first: char| first.is_ascii_alphabetic())
            || (in_code && !(closes && open.last().is_some_and(is)))
        {
            continue;
        }
        tags += usize::from(!closes);
        match closes {
            true => open.truncate(open.iter().rposition(is).unwrap_or(open.len())),
            false
                if NOT_NESTING.iter().any(is)
                    || (rest.split('>').next().is_some_and(|it| it.ends_with('/')) && open.contains(&"svg")) => {}
            false => open.push(name),
        }
        if open.len() > MAX_DEPTH || tags > MAX_TAGS {
            return Err(format!("is a page past the limit of {MAX_TAGS} elements, {MAX_DEPTH} deep"));
        }
    }
    Ok(())
}
