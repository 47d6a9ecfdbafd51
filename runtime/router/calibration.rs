//! Turns the shape of a ranking into probabilities, and refits that on a project's own cases.

use std::collections::BTreeMap;

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use serde::{Deserialize, Serialize};

/// The name that stands for no embedder.
pub const LEXICAL: &str = "lexical";
/// Fewer cases would fit their own noise.
pub const MIN_CASES: usize = 100;
const FEATURES: usize = 6;
/// How many cases' worth of trust the built-in weights keep in a refit.
const PRIOR_STRENGTH: f32 = 1.0;
const STEPS: usize = 200;

/// A constant; the best score; the winner's log-odds among the skills; how rich in examples it is;
/// the log of the number of skills; and the cosine to the winner's nearest text.
pub type Features = [f32; FEATURES];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Logistic(Features);

/// Whether any skill fits. It is never refitted, so that no case's verdict depends on the other cases.
pub fn in_scope(embedder: &str) -> Logistic {
    Logistic(if embedder == LEXICAL {
        [-0.87, 0.64, 0.18, 0.93, -0.13, 0.0]
    } else {
        [-1.80, 0.68, -0.06, -1.29, -0.44, 3.42]
    })
}

/// Whether the first skill is the right one, before any refit.
pub fn built_in_confidence(embedder: &str) -> Logistic {
    Logistic(if embedder == LEXICAL {
        [-1.97, 0.24, 0.81, 1.20, 0.12, 0.0]
    } else {
        [-1.80, -0.01, 0.75, -1.99, -0.01, 4.78]
    })
}

/// A project's refitted confidence, by the embedder's name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Calibrations(pub BTreeMap<String, Logistic>);

impl Calibrations {
    /// The probability that the first skill is right. Without a refit it is capped by the probability
    /// that any is, since among very few skills even a poor match leads by a wide margin.
    pub fn confidence(&self, embedder: &str, features: &Features) -> f32 {
        let built_in = || built_in_confidence(embedder).of(features).min(in_scope(embedder).of(features));
        self.0.get(embedder).map_or_else(built_in, |refitted| refitted.of(features))
    }
}

impl Logistic {
    pub fn of(&self, features: &Features) -> f32 {
        let logit: f32 = self.0.iter().zip(features).map(|(weight, feature)| weight * feature).sum();
        1.0 / (1.0 + (-logit).exp())
    }

    /// Logistic regression, drawn towards `self`. Each step uses the largest curvature that the loss can
    /// have, so unlike Newton's it cannot overshoot, even when every case is right.
    #[must_use]
    pub fn refitted(self, cases: &[(Features, bool)]) -> Self {
        let curvature = |i: usize, j: usize| {
            cases.iter().map(|(x, _)| x[i] * x[j] / 4.0).sum::<f32>() + if i == j { PRIOR_STRENGTH } else { 0.0 }
        };
        let Ok(factors) = Mat::from_fn(FEATURES, FEATURES, curvature).llt(Side::Lower) else { return self };
        let mut fitted = self;
        for _ in 0..STEPS {
            let mut slope = Mat::from_fn(FEATURES, 1, |i, _| PRIOR_STRENGTH * (fitted.0[i] - self.0[i]));
            for (features, right) in cases {
                let error = fitted.of(features) - f32::from(u8::from(*right));
                features.iter().enumerate().for_each(|(i, feature)| slope[(i, 0)] += error * feature);
            }
            let step = factors.solve(slope);
            fitted.0.iter_mut().enumerate().for_each(|(i, weight)| *weight -= step[(i, 0)]);
        }
        Self(fitted.0.map(|weight| (weight * 1e3).round() / 1e3))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refit_finds_the_rates_in_the_cases() {
        let (close, clear) = ([1.0, 5.0, 0.0, 0.0, 2.0, 0.5], [1.0, 9.0, 4.0, 0.0, 2.0, 0.7]);
        let cases: Vec<_> = (0..300).flat_map(|n| [(close, n % 10 < 1), (clear, n % 10 < 6)]).collect();
        let fitted = built_in_confidence("any").refitted(&cases);
        assert!((fitted.of(&close) - 0.1).abs() < 0.02 && (fitted.of(&clear) - 0.6).abs() < 0.02, "{fitted:?}");
    }
}
