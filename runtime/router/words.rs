//! Text as index terms. Chinese has no spaces, so its terms are characters and pairs of them.

use std::hash::BuildHasher;

use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::FxBuildHasher;

/// The hash of a term or of a run of characters.
pub type Token = u64;

const STOP_WORDS: &[&str] = &[
    "a", "about", "am", "an", "and", "any", "are", "as", "at", "be", "been", "but", "by", "can", "could", "did", "do",
    "does", "for", "from", "had", "has", "have", "he", "her", "his", "i", "if", "in", "into", "is", "it", "its", "m",
    "me", "my", "of", "on", "or", "our", "please", "s", "she", "should", "so", "some", "t", "than", "that", "the",
    "their", "them", "then", "there", "these", "they", "this", "those", "to", "us", "was", "we", "were", "will",
    "with", "would", "you", "your",
];

fn is_cjk(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{2ffff}')
}

/// `getUserID_v2` as `get User ID v2`.
pub fn split_name(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut split = String::new();
    for (at, &letter) in letters.iter().enumerate() {
        let before = at.checked_sub(1).map(|at| letters[at]);
        let ends_acronym =
            before.is_some_and(char::is_uppercase) && letters.get(at + 1).is_some_and(|next| next.is_lowercase());
        if letter.is_uppercase() && (before.is_some_and(char::is_lowercase) || ends_acronym) {
            split.push(' ');
        }
        split.push(if matches!(letter, '_' | '-' | '.') { ' ' } else { letter });
    }
    split
}

/// Lower case, with full-width letters and digits as their ordinary selves.
fn letters(text: &str) -> Vec<char> {
    let narrow = |letter: char| match letter {
        '！'..='～' => char::from_u32(u32::from(letter) - 0xfee0).unwrap_or(letter),
        _ => letter,
    };
    text.chars().map(narrow).flat_map(char::to_lowercase).collect()
}

/// Runs of letters and digits, broken where the script changes to or from CJK.
fn runs(letters: &[char]) -> impl Iterator<Item = &[char]> {
    let same_run = |a: &char, b: &char| a.is_alphanumeric() && b.is_alphanumeric() && is_cjk(*a) == is_cjk(*b);
    letters.chunk_by(same_run).filter(|run| run[0].is_alphanumeric())
}

fn windows(run: &[char], sizes: std::ops::RangeInclusive<usize>) -> impl Iterator<Item = Token> {
    sizes.flat_map(|size| run.windows(size)).map(|window| FxBuildHasher.hash_one(window))
}

/// Stems, without stop words or bare numbers.
pub fn terms(text: &str) -> Vec<Token> {
    let stemmer = Stemmer::create(Algorithm::English);
    let mut terms = Vec::new();
    for run in runs(&letters(text)) {
        if is_cjk(run[0]) {
            terms.extend(windows(run, 1..=2));
            continue;
        }
        let word = String::from_iter(run);
        if !is_stop_word(&word) && !word.chars().all(char::is_numeric) {
            terms.push(FxBuildHasher.hash_one(stemmer.stem(&word)));
        }
    }
    terms
}

/// Words and numbers as they were written, in lower case. A Chinese character counts as a word.
pub fn all(text: &str) -> Vec<String> {
    let letters = letters(text);
    let apart = |a: &char, b: &char| !is_cjk(*a) && a.is_numeric() == b.is_numeric();
    runs(&letters).flat_map(|run| run.chunk_by(apart)).map(String::from_iter).collect()
}

pub fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.binary_search(&word).is_ok()
}

/// Runs of three to five characters within a word and its edges.
pub fn grams(text: &str) -> Vec<Token> {
    let mut grams = Vec::new();
    for run in runs(&letters(text)) {
        match is_cjk(run[0]) {
            true => grams.extend(windows(run, 1..=2)),
            false => grams.extend(windows(&[&[' '], run, &[' ']].concat(), 3..=5)),
        }
    }
    grams
}

/// The same for two requests that differ only in case, spacing and punctuation.
pub fn fingerprint(request: &str) -> String {
    let kept: String = letters(request).into_iter().filter(|letter| letter.is_alphanumeric()).collect();
    if kept.is_empty() { request.trim().to_owned() } else { kept }
}

/// Whether much of `text` is in a script that an English model cannot read.
pub fn is_foreign(text: &str) -> bool {
    let (mut foreign, mut all) = (0, 0);
    for letter in text.chars().filter(|letter| letter.is_alphabetic()) {
        // One Chinese character says about as much as three letters.
        let weight = if is_cjk(letter) { 3 } else { 1 };
        all += weight;
        foreign += if letter > '\u{24f}' { weight } else { 0 };
    }
    foreign > 3 && foreign * 4 >= all
}

pub fn is_chinese(text: &str) -> bool {
    is_foreign(text) && text.chars().any(is_cjk)
}

/// Whether a tenth of the texts are foreign, or a third have accents, as in most languages written in Latin letters.
pub fn are_foreign<'a>(texts: impl ExactSizeIterator<Item = &'a str> + Clone) -> bool {
    let has_accents =
        |text: &&str| text.chars().any(|letter| letter.is_alphabetic() && ('\u{c0}'..='\u{24f}').contains(&letter));
    let total = texts.len().max(1);
    texts.clone().filter(|text| is_foreign(text)).count() * 10 >= total
        || texts.filter(has_accents).count() * 3 >= total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mixed_text_gives_stems_and_pairs() {
        assert!(STOP_WORDS.is_sorted());
        assert_eq!(terms("Shipping 3 of the 天气ＡＰＩ"), [terms("ships"), terms("天气"), terms("api")].concat());
        assert_eq!(terms("天气").len(), 3);
        assert_eq!(split_name("getUserID_v2-HTTPServer"), "get User ID v2 HTTP Server");
    }

    #[test]
    fn a_few_foreign_letters_do_not_make_a_text_foreign() {
        assert!(is_foreign("帮我 review 这个 pull request") && is_foreign("Который час"));
        assert!(
            !is_foreign("What is π times 2 in the café?")
                && !is_foreign("Book the next train from London to 北京 please")
        );
    }
}
