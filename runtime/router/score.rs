//! Weighs the signals into one logit for each skill. docs/selection.md says how the weights were fitted.

use super::Profile;
use super::dense::Similarities;
use super::lexical::Signals;

/// About what a request scores for the skill that has it as an example.
pub const SURE: f32 = 14.0;

/// Makes up for the lexical signals that a skill cannot earn when it has no text in the request's script.
const ACROSS_SCRIPTS: f32 = 1.25;

struct Weights {
    words: f32,
    characters: f32,
    summary: f32,
    centroid: f32,
    ridge: f32,
    constant: f32,
    /// Examples raise every signal, even for the wrong skill. This takes that back, so that a skill
    /// with none can still win.
    richness: f32,
}

const ZERO: Weights =
    Weights { words: 0.0, characters: 0.0, summary: 0.0, centroid: 0.0, ridge: 0.0, constant: 0.0, richness: 0.0 };
const DESCRIBED: Weights = Weights { words: 3.2, characters: 4.4, summary: 9.9, ..ZERO };
const EXAMPLED: Weights =
    Weights { words: 2.2, characters: 2.2, summary: 1.8, centroid: 9.4, ridge: 4.6, constant: -0.2, richness: -3.6 };
const LEXICAL_DESCRIBED: Weights = Weights { words: 3.6, characters: 9.0, ..ZERO };
const LEXICAL_EXAMPLED: Weights = Weights { words: 6.0, characters: 11.0, constant: -1.3, richness: -2.1, ..ZERO };

pub fn all(
    profiles: &[Profile],
    lexical: &Signals,
    dense: Option<&Similarities>,
    request_is_foreign: bool,
) -> Vec<f32> {
    let score = |(at, profile): (usize, &Profile)| {
        let shares_no_words = dense.is_some() && request_is_foreign && !profile.has_foreign_text();
        one(at, profile.richness(), lexical, dense) * if shares_no_words { ACROSS_SCRIPTS } else { 1.0 }
    };
    profiles.iter().enumerate().map(score).collect()
}

/// As if no skill had examples.
pub fn of_descriptions(lexical: &Signals, dense: Option<&Similarities>) -> Vec<f32> {
    (0..lexical.words.len()).map(|at| one(at, 0.0, lexical, dense)).collect()
}

fn one(at: usize, richness: f32, lexical: &Signals, dense: Option<&Similarities>) -> f32 {
    let weights = match (dense.is_some(), richness > 0.0) {
        (true, true) => EXAMPLED,
        (true, false) => DESCRIBED,
        (false, true) => LEXICAL_EXAMPLED,
        (false, false) => LEXICAL_DESCRIBED,
    };
    let semantic = dense.map_or(0.0, |dense| {
        weights.summary * dense.summary[at] + weights.centroid * dense.centroid[at] + weights.ridge * dense.ridge[at]
    });
    semantic
        + weights.words * lexical.words[at]
        + weights.characters * lexical.characters[at]
        + weights.constant
        + weights.richness * richness
}
