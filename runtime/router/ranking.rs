//! The router's verdict on one request.

use super::Profile;
use super::calibration::{self, Calibrations, Features};
use super::dense::Similarities;
use crate::protocol::{Ranked, Route};

const RANKS_TOLD: usize = 10;
/// From here up, a greeting is taken to be meant for a skill that greets.
const CLEARLY_IN_SCOPE: f32 = 0.75;
/// Keeps the winner's odds finite when it has no rival.
const LEAST_RIVALRY: f32 = 0.002;

#[derive(Clone, Debug, Default)]
pub struct Ranking {
    /// Every skill's position and score, best first.
    pub order: Vec<(usize, f32)>,
    pub features: Features,
    pub confidence: f32,
    pub in_scope: f32,
    pub abstains: bool,
    /// It is small talk, or like a request that a person said needs no skill.
    pub needs_no_skill: bool,
    /// The cosine to the first skill's nearest text.
    pub nearest: f32,
    pub embedder: String,
    pub fallback: Option<String>,
    /// The sum of the other skills' odds against the first's.
    rivalry: f32,
}

impl Ranking {
    pub(super) fn new(
        scores: Vec<f32>,
        profiles: &[Profile],
        dense: Option<&Similarities>,
        embedder: Option<&str>,
        fallback: Option<String>,
    ) -> Self {
        let mut order: Vec<(usize, f32)> = scores.into_iter().enumerate().collect();
        order.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut ranking =
            Self { embedder: embedder.unwrap_or(calibration::LEXICAL).to_owned(), fallback, ..Self::default() };
        if let [(first, best), others @ ..] = &order[..] {
            ranking.rivalry = others.iter().map(|(_, score)| (score - best).exp()).sum();
            // "No skill" is a rival too, with a score of 0.
            let log_odds = (-(ranking.rivalry + LEAST_RIVALRY).ln()).min(best.max(0.0));
            ranking.nearest = dense.map_or(0.0, |dense| dense.nearest[*first]);
            ranking.features =
                [1.0, *best, log_odds, profiles[*first].richness(), (order.len() as f32).ln(), ranking.nearest];
        }
        Self { order, ..ranking }
    }

    pub(super) fn calibrate(
        &mut self,
        calibrations: &Calibrations,
        abstain_below: f32,
        is_negative: bool,
        is_small_talk: bool,
    ) {
        let in_scope = calibration::in_scope(&self.embedder).of(&self.features);
        self.needs_no_skill = is_negative || (is_small_talk && in_scope < CLEARLY_IN_SCOPE);
        let is_hopeless = self.needs_no_skill || self.order.is_empty();
        if !is_hopeless {
            self.in_scope = in_scope;
            self.confidence = calibrations.confidence(&self.embedder, &self.features);
        }
        self.abstains = is_hopeless || self.in_scope < abstain_below;
    }

    pub fn first(&self) -> Option<usize> {
        self.order.first().map(|&(at, _)| at)
    }

    /// The probability that skill `at` is the right one, if any is.
    pub fn share(&self, at: usize) -> f32 {
        let score = self.order.iter().find(|&&(skill, _)| skill == at).map_or(f32::MIN, |&(_, score)| score);
        (score - self.order.first().map_or(0.0, |&(_, best)| best)).exp() / (1.0 + self.rivalry)
    }

    pub fn to_route<'a>(&self, name_of: impl Fn(usize) -> &'a str) -> Route {
        // Further digits differ between processors, and mean nothing.
        let round = |value: f32| (value * 1e4).round() / 1e4;
        let ranked = |&(at, score): &(usize, f32)| Ranked { skill: name_of(at).to_owned(), score: round(score) };
        Route {
            ranked: self.order.iter().take(RANKS_TOLD).map(ranked).collect(),
            confidence: round(self.confidence),
            in_scope: round(self.in_scope),
            abstains: self.abstains,
            embedder: self.embedder.clone(),
            fallback: self.fallback.clone(),
        }
    }
}
