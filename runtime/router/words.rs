//! Text as index terms. Chinese has no spaces, so its terms are characters and pairs of them.

use rust_stemmers::{Algorithm, Stemmer};

const STOP_WORDS: &[&str] = &[
    "a", "about", "am", "an", "and", "any", "are", "as", "at", "be", "been", "but", "by", "can", "could", "did", "do",
    "does", "for", "from", "had", "has", "have", "he", "her", "his", "i", "if", "in", "into", "is", "it", "its", "m",
    "me", "my", "of", "on", "or", "our", "please", "s", "she", "should", "so", "some", "t", "than", "that", "the",
    "their", "them", "then", "there", "these", "they", "this", "those", "to", "us", "was", "we", "were", "will",
    "with", "would", "you", "your",
];

pub fn is_cjk(character: char) -> bool {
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

/// Runs of letters and digits in lower case, broken where the script changes to or from CJK.
pub fn runs(text: &str) -> Vec<Vec<char>> {
    let letters: Vec<char> = text.to_lowercase().chars().collect();
    let same_run = |a: &char, b: &char| a.is_alphanumeric() && b.is_alphanumeric() && is_cjk(*a) == is_cjk(*b);
    letters.chunk_by(same_run).filter(|run| run[0].is_alphanumeric()).map(<[char]>::to_vec).collect()
}

/// Stems, without stop words or bare numbers.
pub fn terms(text: &str) -> Vec<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let mut terms = Vec::new();
    for run in runs(text) {
        if is_cjk(run[0]) {
            terms.extend(run.windows(1).chain(run.windows(2)).map(String::from_iter));
            continue;
        }
        let word = String::from_iter(run);
        if STOP_WORDS.binary_search(&&*word).is_err() && !word.chars().all(char::is_numeric) {
            terms.push(stemmer.stem(&word).into_owned());
        }
    }
    terms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mixed_text_gives_stems_and_pairs() {
        assert!(STOP_WORDS.is_sorted());
        assert_eq!(terms("Shipping 3 of the 天气API"), ["ship", "天", "气", "天气", "api"]);
        assert_eq!(split_name("getUserID_v2-HTTPServer"), "get User ID v2 HTTP Server");
    }
}
