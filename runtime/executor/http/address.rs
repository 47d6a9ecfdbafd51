//! Puts a URL together so that no value leaves the part in which it lands.

use url::Url;

use crate::protocol::text::percent_encoded;
use crate::template::{Origin, Piece};

#[derive(Debug, PartialEq)]
pub struct Address {
    pub url: Url,
    /// No argument had a say in the host.
    pub is_trusted: bool,
}

/// The error tells what is wrong with the arguments.
pub fn assemble(pieces: &[Piece]) -> Result<Address, String> {
    let (mut text, mut is_trusted) = (String::new(), true);
    // Where values lie in the path.
    let mut in_path = Vec::new();
    for (at, piece) in pieces.iter().enumerate() {
        let (value, is_secret) = (&*piece.text, piece.origin == Origin::Secret);
        let after_scheme = text.split_once("://").map(|(_, rest)| rest);
        match after_scheme {
            _ if piece.origin == Origin::Author => {
                // Only a value that is empty leaves two of the author's pieces side by side.
                if at > 0 && pieces[at - 1].origin == Origin::Author && is_in_path(&text) {
                    in_path.push(text.len());
                }
                let follows_base = at == 1 && pieces[0].origin != Origin::Author && text.ends_with('/');
                text += if follows_base { value.strip_prefix('/').unwrap_or(value) } else { value };
            }
            None => {
                let is_base = pieces.get(at + 1).is_some_and(|next| !next.text.starts_with('&'));
                if !is_secret && is_base && value.contains(['?', '#']) {
                    return Err("the start of the address cannot hold `?` or `#`".into());
                }
                is_trusted &= is_secret;
                text += value.trim();
            }
            Some(authority) if !authority.contains(['/', '?', '#']) => {
                let is_port = authority.ends_with(':') && value.bytes().all(|byte| byte.is_ascii_digit());
                let has_user = pieces[at + 1..].iter().filter(|later| later.origin == Origin::Author);
                let is_user =
                    has_user.flat_map(|later| later.text.chars()).find(|next| "@/".contains(*next)) == Some('@');
                if is_user {
                    text += &percent_encoded(value);
                    continue;
                }
                if !is_secret && !value.chars().all(|next| next.is_alphanumeric() || "-_.:[]".contains(next)) {
                    return Err("a value in the host can hold only letters, digits, `-`, `.` and a port".into());
                }
                is_trusted &= is_secret || is_port;
                text += value;
            }
            Some(_) if is_in_path(&text) && is_secret => {
                // Tokens such as Slack's and Telegram's are made with these two.
                text += &percent_encoded(value).replace("%2F", "/").replace("%3A", ":");
            }
            Some(_) => {
                in_path.extend(is_in_path(&text).then_some(text.len()));
                text += &if piece.is_url_encoded { value.to_owned() } else { percent_encoded(value) };
            }
        }
    }
    if let Some(segment) = in_path.iter().map(|&at| segment_at(&text, at)).find(|it| matches!(*it, "." | "..")) {
        return Err(format!("a value in the path cannot be `{segment}`"));
    }
    let url = Url::parse(&text)
        .ok()
        .filter(is_web)
        .ok_or("the address must be a valid one that starts with http:// or https://")?;
    Ok(Address { url, is_trusted })
}

pub fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// All of an address that an error may show, since its path or query may be a secret.
pub fn host_of(url: &Url) -> &str {
    &url[url::Position::BeforeHost..url::Position::AfterPort]
}

fn is_in_path(start: &str) -> bool {
    start.split_once("://").is_some_and(|(_, rest)| rest.contains('/') && !rest.contains(['?', '#']))
}

fn segment_at(url: &str, at: usize) -> &str {
    let start = url[..at].rfind('/').map_or(0, |slash| slash + 1);
    url[start..].split(['/', '?', '#']).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::template::{Scope, Text};

    fn address(template: &str, value: &str) -> Result<(String, bool), String> {
        let mut scope = Scope::new(&json!({ "v": value }), []);
        scope.set("secrets", json!({"BASE": "http://10.0.0.1/api/", "KEY": "a:b/c+d"}));
        assemble(&Text::parse(template).unwrap().pieces(&scope)?).map(|it| (it.url.into(), it.is_trusted))
    }

    #[test]
    fn a_value_stays_where_it_lands() {
        for (template, value, url, is_trusted) in [
            ("http://a.test/u/{{ v }}/x", "../b?c#d", "http://a.test/u/..%2Fb%3Fc%23d/x", true),
            ("http://a.test/{{ v }}", "%2e%2e", "http://a.test/%252e%252e", true),
            ("http://a.test/?q={{ v }}", "京&k=1", "http://a.test/?q=%E4%BA%AC%26k%3D1", true),
            ("http://a.test/?q={{ v | urlencode }}", "a b", "http://a.test/?q=a%20b", true),
            ("http://a.test/?q={{ v ~ '' | urlencode }}", "&k", "http://a.test/?q=%26k", true),
            ("http://a.test:{{ v }}/", "81", "http://a.test:81/", true),
            ("http://{{ v }}:x@a.test/", "b.test/", "http://b.test%2F:x@a.test/", true),
            (
                "{{ secrets.BASE }}/{{ secrets.KEY }}?k={{ secrets.KEY }}",
                "",
                "http://10.0.0.1/api/a:b/c%2Bd?k=a%3Ab%2Fc%2Bd",
                true,
            ),
            ("{{ secrets.NONE | default(v) }}", "http://b.test", "http://b.test/", false),
            ("https://{{ v }}.a.test/", "eu", "https://eu.a.test/", false),
            ("{{ v }}", " http://b.test/p?q=1 ", "http://b.test/p?q=1", false),
        ] {
            assert_eq!(address(template, value), Ok((url.into(), is_trusted)), "{template}");
        }
    }

    #[test]
    fn a_value_that_cannot_be_escaped_is_refused() {
        for (template, value) in [
            ("http://a.test/u/{{ v }}/x", ".."),
            ("http://a.test/u/{{ v }}{{ v }}", "."),
            ("http://a.test/u/{{ v }}.{{ v }}./x", ""),
            ("https://{{ v }}.a.test/", "b.test/"),
            ("https://a.test{{ v }}/", "@b.test"),
            ("{{ v }}/search", "http://b.test/?x="),
            ("{{ v }}", "file:///etc/hosts"),
        ] {
            assert!(address(template, value).is_err(), "{template} with {value}");
        }
    }
}
