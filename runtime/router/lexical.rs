//! Two signals that need no model: BM25 over words, and TF-IDF over runs of characters, which also
//! matches compounds, inflections and typos.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Profile;
use super::words::{self, Token};

const K1: f32 = 1.2;
const B: f32 = 0.75;
/// BM25 is divided by the request's best score plus this, so that a weak best match stays weak.
const BM25_DAMPING: f32 = 10.0;

#[derive(Default)]
pub struct Lexical {
    skills: usize,
    words: Postings,
    grams: Postings,
}

/// For each token: the skills that have it, and its weight in each.
type Postings = FxHashMap<Token, Vec<(u32, f32)>>;

/// Each has a value for each skill.
pub struct Signals {
    pub words: Vec<f32>,
    pub characters: Vec<f32>,
}

impl Lexical {
    pub fn new(profiles: &[Profile]) -> Self {
        let ((mut words, lengths), (mut grams, _)) =
            rayon::join(|| count(profiles, words::terms), || count(profiles, words::grams));
        let skills = profiles.len() as f32;

        let mean_length = lengths.iter().sum::<f32>() / skills;
        for posting in words.values_mut() {
            let having = posting.len() as f32;
            let rarity = (1.0 + (skills - having + 0.5) / (having + 0.5)).ln();
            for (skill, count) in posting {
                *count = rarity * *count * (K1 + 1.0)
                    / (*count + K1 * (1.0 - B + B * lengths[*skill as usize] / mean_length));
            }
        }

        let mut squares = vec![0.0; profiles.len()];
        for posting in grams.values_mut() {
            let rarity = gram_rarity(profiles.len(), posting.len());
            for (skill, count) in posting {
                *count = (1.0 + count.ln()) * rarity;
                squares[*skill as usize] += *count * *count;
            }
        }
        grams.values_mut().flatten().for_each(|(skill, weight)| *weight /= f32::sqrt(squares[*skill as usize]));
        Self { skills: profiles.len(), words, grams }
    }

    pub fn signals(&self, request: &str) -> Signals {
        let mut words = self
            .sum(tally(words::terms(request)).into_iter().filter_map(|(term, _)| Some((self.words.get(&term)?, 1.0))));
        let best = words.iter().copied().fold(0.0, f32::max);
        words.iter_mut().for_each(|score| *score /= best + BM25_DAMPING);

        let weigh = |(gram, count): (Token, f32)| {
            self.grams.get(&gram).map(|posting| (posting, (1.0 + count.ln()) * gram_rarity(self.skills, posting.len())))
        };
        let known: Vec<_> = tally(words::grams(request)).into_iter().filter_map(weigh).collect();
        let length = known.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
        Signals { words, characters: self.sum(known.into_iter().map(|(posting, weight)| (posting, weight / length))) }
    }

    fn sum<'a>(&self, weighted: impl Iterator<Item = (&'a Vec<(u32, f32)>, f32)>) -> Vec<f32> {
        let mut scores = vec![0.0; self.skills];
        for (posting, factor) in weighted {
            posting.iter().for_each(|&(skill, weight)| scores[skill as usize] += weight * factor);
        }
        scores
    }
}

fn gram_rarity(skills: usize, having: usize) -> f32 {
    ((1 + skills) as f32 / (1 + having) as f32).ln() + 1.0
}

/// Each token once, with its count, in an order that is the same in every run.
fn tally(mut tokens: Vec<Token>) -> Vec<(Token, f32)> {
    tokens.sort_unstable();
    tokens.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as f32)).collect()
}

/// Postings that hold plain counts, and each skill's number of tokens. The head counts twice.
fn count(profiles: &[Profile], tokenise: fn(&str) -> Vec<Token>) -> (Postings, Vec<f32>) {
    let tokens_of = |profile: &Profile| {
        let mut tokens = tokenise(&profile.head).repeat(2);
        tokens.extend(profile.examples.iter().chain([&profile.details]).flat_map(|text| tokenise(text)));
        tally(tokens)
    };
    let tallies: Vec<_> = profiles.par_iter().map(tokens_of).collect();
    let mut postings = Postings::default();
    for (tally, skill) in tallies.iter().zip(0..) {
        tally.iter().for_each(|&(token, count)| postings.entry(token).or_default().push((skill, count)));
    }
    (postings, tallies.iter().map(|tally| tally.iter().map(|(_, count)| count).sum()).collect())
}
