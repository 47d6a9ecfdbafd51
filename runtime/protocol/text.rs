//! Small pure helpers for text that people and models read.

use std::borrow::Cow;
use std::error::Error;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// At most `max_chars` characters, the last of them `…` if anything was cut.
pub fn shorten(text: &str, max_chars: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().map(|(at, _)| at).skip(max_chars.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some(last), Some(_)) => format!("{}…", &text[..last]).into(),
        _ => text.into(),
    }
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether a line of Markdown opens or closes a code block.
pub fn is_code_fence(line: &str) -> bool {
    line.trim_start().starts_with("```") && line.matches("```").count() == 1
}

/// Whether the end of `markdown` lies inside a code block.
pub fn ends_in_code(markdown: &str) -> bool {
    markdown.lines().filter(|line| is_code_fence(line)).count() % 2 == 1
}

/// Whether a line of Markdown is the rule under a table's header.
pub fn is_table_rule(line: &str) -> bool {
    line.contains('|') && line.contains('-') && line.chars().all(|next| "|-: \t".contains(next))
}

/// The known word that `word` is most likely a slip for.
pub fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let length = word.chars().count();
    known
        .into_iter()
        .filter(|candidate| candidate.chars().count().abs_diff(length) <= 2)
        .map(|candidate| (strsim::damerau_levenshtein(&word, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= (length / 4).min(2))
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// The known name that `word` is a slip for, or a part of.
pub fn likely_meant<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let known: Vec<&str> = known.into_iter().collect();
    let contains_word = || known.iter().copied().find(|name| word.len() >= 3 && name.contains(word));
    closest(word, known.iter().copied()).or_else(contains_word)
}

/// ``; did you mean `x`?``, or nothing.
pub fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    likely_meant(word, known).map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

/// `` `a`, `b` ``
pub fn quoted_list<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// With nothing left bare that means anything in any part of a URL.
pub fn percent_encoded(text: &str) -> String {
    const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, UNRESERVED).to_string()
}

/// The bytes of JSON text that are outside its strings, with which its size can be judged before it is parsed.
pub fn punctuation(json: &[u8]) -> impl Iterator<Item = u8> {
    let mut rest = json;
    std::iter::from_fn(move || {
        let (&next, after) = rest.split_first()?;
        rest = after;
        let mut in_string = next == b'"';
        while in_string {
            let at = memchr::memchr2(b'"', b'\\', rest)?;
            in_string = rest[at] == b'\\';
            rest = rest.get(at + 1 + usize::from(in_string)..)?;
        }
        Some(next)
    })
}

/// HTTP clients wrap the cause in several layers that each say "request failed".
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error)
}

/// `1 skill`, `2 skills`
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `90 MB`, `3.4 GB`
#[cfg(any(feature = "cli", feature = "local"))]
pub fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000_000 => format!("{} MB", bytes.div_ceil(1_000_000)),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

/// An estimate that errs high, since each model has its own tokenizer: three and a half letters
/// to a token, two digits or punctuation marks, or one character of any other script.
pub fn estimate_tokens(text: &str) -> usize {
    text.bytes().map(fourteenths_of_a_token).sum::<usize>().div_ceil(14)
}

/// The longest start of `text` that is estimated at `tokens` or fewer.
pub fn prefix_within_tokens(text: &str, tokens: usize) -> &str {
    let mut used = 0;
    let past = text.bytes().position(|byte| {
        used += fourteenths_of_a_token(byte);
        used > tokens.saturating_mul(14)
    });
    past.map_or(text, |at| &text[..text.floor_char_boundary(at)])
}

fn fourteenths_of_a_token(byte: u8) -> usize {
    match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b' ' => 4,
        0..=0x7f => 7,
        0x80..=0xbf => 0,
        _ => 14,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_counts_characters() {
        assert_eq!(shorten("天气预报", 4), "天气预报");
        assert_eq!(shorten("天气预报查询", 4), "天气预…");
    }

    #[test]
    fn a_slip_is_matched_and_another_word_is_not() {
        assert_eq!(closest("wether", ["calculator", "weather"]), Some("weather"));
        assert_eq!(closest("b", ["a"]), None);
    }

    #[test]
    fn a_prefix_stays_within_its_estimate() {
        let text = "hello, 世界! ".repeat(50);
        let prefix = prefix_within_tokens(&text, 40);
        assert!((38..=40).contains(&estimate_tokens(prefix)));
    }
}
