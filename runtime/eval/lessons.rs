//! What a project has taught the router: its corrections, and its calibration.

use std::path::{Path, PathBuf};

use super::{EvalError, Outcome, append_json_line, read_json, read_json_lines, read_text, write_json};
use crate::protocol::Correction;
use crate::router::calibration::{self, Calibrations, Features};
use crate::router::{Lessons, words};

pub fn corrections_file(eval_dir: &Path) -> PathBuf {
    eval_dir.join("corrections.jsonl")
}

pub fn calibration_file(eval_dir: &Path) -> PathBuf {
    eval_dir.join("calibration.json")
}

pub fn load(eval_dir: &Path) -> Result<Lessons, EvalError> {
    let calibrations = read_json(&calibration_file(eval_dir))?.unwrap_or_default();
    Ok(Lessons { corrections: corrections(&corrections_file(eval_dir))?, calibrations })
}

pub fn corrections(file: &Path) -> Result<Vec<Correction>, EvalError> {
    Ok(read_json_lines(file)?.into_iter().map(|(_, correction)| correction).collect())
}

/// A second correction of one request takes the place of the first.
pub fn teach(eval_dir: &Path, correction: &Correction) -> Result<(), EvalError> {
    let file = corrections_file(eval_dir);
    let is_same = |(_, earlier): &(usize, Correction)| {
        words::fingerprint(&earlier.prompt) == words::fingerprint(&correction.prompt)
    };
    let outdated: Vec<usize> = read_json_lines(&file)?.into_iter().filter(is_same).map(|(line, _)| line).collect();
    append_json_line(&file, correction)?;
    if outdated.is_empty() {
        return Ok(());
    }
    let text = read_text(&file)?.unwrap_or_default();
    let kept: String = text
        .split_inclusive('\n')
        .zip(1..)
        .filter(|(_, line)| !outdated.contains(line))
        .map(|(text, _)| text)
        .collect();
    crate::skill::edit::replace_file(&file, &kept).map_err(|error| EvalError::in_file(&file, error))
}

/// Whether an outcome says anything of how often the router's first skill is right.
pub(super) fn informs_calibration(outcome: &Outcome) -> bool {
    outcome.is_unseen() && !outcome.only_rejects && outcome.route.confidence > 0.0
}

/// A refit for each embedder that has enough cases.
pub(super) fn refit<'a>(outcomes: impl Iterator<Item = &'a Outcome>, min_cases: usize) -> Calibrations {
    let mut by_embedder: std::collections::BTreeMap<&str, Vec<(Features, bool)>> = Default::default();
    for outcome in outcomes.filter(|outcome| informs_calibration(outcome)) {
        by_embedder.entry(&outcome.route.embedder).or_default().push((outcome.features, outcome.router_is_right()));
    }
    let enough = by_embedder.into_iter().filter(|(_, cases)| cases.len() >= min_cases);
    Calibrations(
        enough
            .map(|(embedder, cases)| (embedder.to_owned(), calibration::built_in_confidence(embedder).refitted(&cases)))
            .collect(),
    )
}

/// Returns whether there were enough cases to write anything.
pub fn recalibrate<'a>(eval_dir: &Path, outcomes: impl Iterator<Item = &'a Outcome>) -> Result<bool, EvalError> {
    let Calibrations(fitted) = refit(outcomes, calibration::MIN_CASES);
    if fitted.is_empty() {
        return Ok(false);
    }
    let mut all = load(eval_dir)?.calibrations;
    all.0.extend(fitted);
    write_json(&calibration_file(eval_dir), &all).map(|()| true)
}
