//! The figures of one suite. Every rate is over unseen cases: none that the router was taught, and no errors.

use std::collections::BTreeMap;

use serde::Serialize;

use super::case::names_or_none;
use super::{Outcome, lessons};
use crate::protocol::Usage;
use crate::router::calibration::{Calibrations, MIN_CASES};

const FOLDS: usize = 5;
const BINS: usize = 10;

/// A share, with its 95% Wilson interval.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
    pub cases: usize,
}

impl Rate {
    /// `None` when there are no cases.
    pub fn of(scores: impl Iterator<Item = impl Into<f64>>) -> Option<Self> {
        const Z: f64 = 1.96;
        let (sum, cases) = scores.fold((0.0, 0), |(sum, cases), score| (sum + score.into(), cases + 1));
        let n = cases as f64;
        let value = sum / n;
        let centre = (value + Z * Z / (2.0 * n)) / (1.0 + Z * Z / n);
        let margin = Z * (value * (1.0 - value) / n + Z * Z / (4.0 * n * n)).sqrt() / (1.0 + Z * Z / n);
        (cases > 0).then(|| Self { value, low: (centre - margin).max(0.0), high: (centre + margin).min(1.0), cases })
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Metrics {
    pub cases: usize,
    pub passed: usize,
    pub misses: usize,
    pub errors: usize,
    pub taught: usize,
    /// Of the cases that need a skill and offer more than one.
    pub top1: Option<Rate>,
    /// The share of the needed skills that the router ranks in its first k, by k.
    pub recall: BTreeMap<usize, Rate>,
    /// Of the cases that need no skill, those that got none.
    pub abstention: Option<Rate>,
    /// Of the cases that need a skill, those that were not abstained on.
    pub in_scope_recall: Option<Rate>,
    /// The router's abstention at the `abstain_below` that keeps 95% in-scope recall.
    pub abstention_at_95: Option<Rate>,
    pub abstain_below_for_95: Option<f32>,
    pub argument_accuracy: Option<Rate>,
    pub result_accuracy: Option<Rate>,
    pub reselected: Option<Rate>,
    /// Expected calibration error of the built-in confidence.
    pub calibration_error: Option<f64>,
    /// The same after a refit, each case being scored by a fit on the other folds.
    pub refitted_calibration_error: Option<f64>,
    pub reliability: Vec<Bin>,
    /// Estimated, for a request: the skills that are offered, and all of them.
    pub tool_tokens: usize,
    pub tool_tokens_if_all_sent: usize,
    pub usage: Usage,
    pub latency_p50_ms: f64,
    pub latency_p95_ms: f64,
    /// The worst first.
    pub skills: Vec<SkillRow>,
    /// The commonest first.
    pub confused: Vec<Confusion>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct SkillRow {
    pub skill: String,
    pub cases: usize,
    pub right: usize,
    /// Cases of other skills, or of none, that it was chosen for.
    pub stolen: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Confusion {
    pub expected: String,
    pub chosen: String,
    pub cases: usize,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Bin {
    pub confidence: f64,
    pub accuracy: f64,
    pub cases: usize,
}

impl Metrics {
    pub fn of(outcomes: &[Outcome], with_model: bool) -> Self {
        let unseen: Vec<&Outcome> = outcomes.iter().filter(|outcome| outcome.is_unseen()).collect();
        let positives = || unseen.iter().filter(|outcome| !outcome.expect.is_empty());
        let negatives = || {
            unseen.iter().filter(|outcome| {
                outcome.expect.is_empty() && !outcome.only_rejects && !outcome.route.embedder.is_empty()
            })
        };
        let ranked = || positives().filter(|outcome| outcome.had_choice);
        let abstained = |outcome: &Outcome| if with_model { outcome.chosen.is_empty() } else { outcome.route.abstains };
        let recall = |k: usize| {
            let found = |outcome: &&Outcome| {
                outcome.route.ranked.iter().take(k).filter(|ranked| outcome.expect.contains(&ranked.skill)).count()
                    as f64
                    / outcome.expect.len() as f64
            };
            Some((k, Rate::of(ranked().map(found))?))
        };
        let threshold =
            percentile(positives().map(|outcome| outcome.route.in_scope.into()), 0.05).map(|value| value as f32);
        let abstention_at_95 =
            threshold.and_then(|threshold| Rate::of(negatives().map(|outcome| outcome.route.in_scope < threshold)));
        let (built_in, refitted) = confidences(&unseen);

        let scored = || outcomes.iter().filter(|outcome| outcome.error.is_none());
        let mean = |total: usize| total / scored().count().max(1);
        let latency = |share| percentile(scored().map(|outcome| outcome.latency_ms), share).unwrap_or_default();
        let mut usage = Usage::default();
        outcomes.iter().for_each(|outcome| usage += outcome.usage);
        let (skills, confused) = by_skill(&unseen);
        Self {
            cases: outcomes.len(),
            passed: scored().filter(|outcome| outcome.passed).count(),
            misses: scored().filter(|outcome| !outcome.passed).count(),
            errors: outcomes.len() - scored().count(),
            taught: scored().filter(|outcome| outcome.taught).count(),
            top1: Rate::of(ranked().map(|outcome| first_is_right(outcome))),
            recall: [3, 5, 10].into_iter().filter_map(recall).collect(),
            abstention: Rate::of(negatives().map(|outcome| abstained(outcome))),
            in_scope_recall: Rate::of(positives().map(|outcome| !abstained(outcome))),
            abstain_below_for_95: abstention_at_95.and(threshold),
            abstention_at_95,
            argument_accuracy: Rate::of(unseen.iter().filter_map(|outcome| outcome.arguments_right)),
            result_accuracy: Rate::of(unseen.iter().filter_map(|outcome| outcome.result_right)),
            reselected: Rate::of(unseen.iter().filter(|_| with_model).map(|outcome| !outcome.reselections.is_empty())),
            calibration_error: calibration_error(&built_in),
            refitted_calibration_error: calibration_error(&refitted),
            reliability: if refitted.is_empty() { built_in } else { refitted },
            tool_tokens: mean(scored().map(|outcome| outcome.tool_tokens.0).sum()),
            tool_tokens_if_all_sent: mean(scored().map(|outcome| outcome.tool_tokens.1).sum()),
            latency_p50_ms: latency(0.5),
            latency_p95_ms: latency(0.95),
            usage,
            skills,
            confused,
        }
    }
}

fn first_is_right(outcome: &Outcome) -> bool {
    outcome.chosen.first().is_some_and(|first| outcome.expect.contains(first))
}

fn percentile(values: impl Iterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get((values.len() as f64 * share) as usize).copied()
}

/// The reliability of the built-in confidence and, with enough cases, of a cross-validated refit.
fn confidences(unseen: &[&Outcome]) -> (Vec<Bin>, Vec<Bin>) {
    let cases: Vec<&Outcome> = unseen.iter().copied().filter(|outcome| lessons::informs_calibration(outcome)).collect();
    let built_in = bins(cases.iter().map(|case| {
        (Calibrations::default().confidence(&case.route.embedder, &case.features), case.router_is_right())
    }));
    if cases.len() < MIN_CASES {
        return (built_in, Vec::new());
    }
    // By prompt, so that a case that is there twice is never on both sides.
    let folds: Vec<usize> =
        cases.iter().map(|case| usize::from(blake3::hash(case.prompt.as_bytes()).as_bytes()[0]) % FOLDS).collect();
    let fit_without = |fold| {
        lessons::refit(cases.iter().zip(&folds).filter(|&(_, &own)| own != fold).map(|(case, _)| *case), MIN_CASES / 2)
    };
    let fits: Vec<_> = (0..FOLDS).map(fit_without).collect();
    let held_out = cases
        .iter()
        .zip(&folds)
        .map(|(case, &fold)| (fits[fold].confidence(&case.route.embedder, &case.features), case.router_is_right()));
    (built_in, bins(held_out))
}

fn bins(predictions: impl Iterator<Item = (f32, bool)>) -> Vec<Bin> {
    let mut sums = [Bin::default(); BINS];
    for (confidence, right) in predictions {
        let bin = &mut sums[((confidence * BINS as f32) as usize).min(BINS - 1)];
        *bin = Bin {
            confidence: bin.confidence + f64::from(confidence),
            accuracy: bin.accuracy + f64::from(right),
            cases: bin.cases + 1,
        };
    }
    let mean = |bin: Bin| Bin {
        confidence: bin.confidence / bin.cases as f64,
        accuracy: bin.accuracy / bin.cases as f64,
        ..bin
    };
    sums.into_iter().filter(|bin| bin.cases > 0).map(mean).collect()
}

fn calibration_error(bins: &[Bin]) -> Option<f64> {
    let cases: usize = bins.iter().map(|bin| bin.cases).sum();
    (cases > 0).then(|| {
        bins.iter().map(|bin| (bin.confidence - bin.accuracy).abs() * bin.cases as f64).sum::<f64>() / cases as f64
    })
}

fn by_skill(unseen: &[&Outcome]) -> (Vec<SkillRow>, Vec<Confusion>) {
    let mut rows: BTreeMap<&str, SkillRow> = BTreeMap::new();
    let mut pairs: BTreeMap<(String, String), usize> = BTreeMap::new();
    for outcome in unseen.iter().filter(|outcome| !outcome.only_rejects || !outcome.passed) {
        for skill in &outcome.expect {
            let row = rows.entry(skill).or_default();
            row.cases += 1;
            row.right += usize::from(first_is_right(outcome));
        }
        if !first_is_right(outcome) && outcome.chosen != outcome.expect {
            let first = &outcome.chosen[..outcome.chosen.len().min(1)];
            first.iter().for_each(|skill| rows.entry(skill).or_default().stolen += 1);
            *pairs.entry((names_or_none(&outcome.expect), names_or_none(first))).or_default() += 1;
        }
    }
    let mut rows: Vec<SkillRow> =
        rows.into_iter().map(|(skill, row)| SkillRow { skill: skill.to_owned(), ..row }).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.cases - row.right + row.stolen));
    let mut pairs: Vec<Confusion> =
        pairs.into_iter().map(|((expected, chosen), cases)| Confusion { expected, chosen, cases }).collect();
    pairs.sort_by_key(|pair| std::cmp::Reverse(pair.cases));
    (rows, pairs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_wilson_s() {
        let rate = Rate::of((0..100).map(|case| case < 81)).unwrap();
        assert!((rate.low - 0.7222).abs() < 1e-3 && (rate.high - 0.8749).abs() < 1e-3, "{rate:?}");
    }

    #[test]
    fn calibration_error_weighs_each_bin_by_its_cases() {
        let predictions = [(0.9, true), (0.9, true), (0.9, false), (0.9, false), (0.0, false)];
        assert!((calibration_error(&bins(predictions.into_iter())).unwrap() - 0.32).abs() < 1e-6);
    }
}
