//! Which cases passed when a run was last accepted, and which have flipped since.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EvalError, Outcome, read_json, write_json};

/// By each case's key.
pub type Verdicts = BTreeMap<String, Verdict>;

/// From the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Missed,
    /// The right skill is first, but the router believes that none is needed.
    Abstained,
    Passed,
}

impl Verdict {
    fn of(outcome: &Outcome) -> Self {
        match (outcome.passed, outcome.abstains_wrongly) {
            (false, _) => Self::Missed,
            (true, true) => Self::Abstained,
            (true, false) => Self::Passed,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Comparison {
    /// Their verdict is worse than it was.
    pub broke: Vec<Flip>,
    pub fixed: Vec<Flip>,
    /// Not in the baseline, and so no regression.
    pub new_cases: usize,
    /// In the baseline, and no longer in the suite.
    pub removed_cases: usize,
    /// How many cases may break within the tolerance.
    pub allowed: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Flip {
    pub prompt: String,
    pub expect: Vec<String>,
    /// The skills that the case goes to now.
    pub chosen: Vec<String>,
    pub now: String,
    #[serde(skip)]
    pub key: String,
}

impl Comparison {
    /// Fixed cases do not pay for broken ones: a description that takes another skill's requests does both.
    pub fn is_regression(&self) -> bool {
        self.broke.len() > self.allowed
    }
}

/// A case that a suite has twice gets the worse verdict.
pub fn verdicts(outcomes: &[Outcome]) -> Verdicts {
    let mut verdicts = Verdicts::new();
    for outcome in outcomes.iter().filter(|outcome| outcome.error.is_none()) {
        let worst = verdicts.entry(outcome.key.clone()).or_insert(Verdict::Passed);
        *worst = Verdict::of(outcome).min(*worst);
    }
    verdicts
}

pub fn compare(before: &Verdicts, outcomes: &[Outcome], tolerance: f64) -> Comparison {
    let mut now = verdicts(outcomes);
    let held = now.keys().filter(|key| before.get(*key) > Some(&Verdict::Missed)).count();
    let present: std::collections::HashSet<&String> = outcomes.iter().map(|outcome| &outcome.key).collect();
    let mut comparison = Comparison {
        new_cases: now.keys().filter(|key| !before.contains_key(*key)).count(),
        removed_cases: before.keys().filter(|key| !present.contains(key)).count(),
        allowed: (tolerance * held as f64 + 1e-9) as usize,
        ..Comparison::default()
    };
    for outcome in outcomes.iter().filter(|outcome| outcome.error.is_none()) {
        let verdict = Verdict::of(outcome);
        let Some(&was) = before.get(&outcome.key).filter(|&&was| was != verdict) else { continue };
        if now.get(&outcome.key) == Some(&verdict) {
            now.remove(&outcome.key);
            let chosen = super::case::names_or_none(&outcome.chosen);
            let now = match verdict {
                Verdict::Missed => outcome.miss.clone().unwrap_or_default(),
                Verdict::Abstained => format!("{chosen} is first, but the router abstains"),
                Verdict::Passed => format!("now {chosen}"),
            };
            let flip = Flip {
                prompt: outcome.prompt.clone(),
                expect: outcome.expect.clone(),
                chosen: outcome.chosen.clone(),
                now,
                key: outcome.key.clone(),
            };
            if verdict > was { &mut comparison.fixed } else { &mut comparison.broke }.push(flip);
        }
    }
    comparison
}

/// One file for each suite, with verdicts for each mode that it has been accepted in.
pub fn file(eval_dir: &Path, suite: &str) -> PathBuf {
    eval_dir.join("baseline").join(format!("{suite}.json"))
}

fn modes(file: &Path) -> Result<BTreeMap<String, Verdicts>, EvalError> {
    let with_advice =
        |error| EvalError::Setup(format!("{error}; resolve any merge conflict in it, or delete it and accept again"));
    Ok(read_json(file).map_err(with_advice)?.unwrap_or_default())
}

/// Renaming or deleting a suite must not switch its gate off unseen.
pub(crate) fn refuse_orphans(eval_dir: &Path, suites: &[&str]) -> Result<(), EvalError> {
    let is_orphan = |path: &PathBuf| suites.iter().all(|suite| file(eval_dir, suite) != *path);
    match super::suite::files_under(&eval_dir.join("baseline")).into_iter().find(is_orphan) {
        Some(orphan) => Err(EvalError::in_file(
            &orphan,
            "this baseline has no suite in eval/; rename it with its suite, or delete it",
        )),
        None => Ok(()),
    }
}

pub fn load(eval_dir: &Path, suite: &str, mode: &str) -> Result<Option<Verdicts>, EvalError> {
    Ok(modes(&file(eval_dir, suite))?.remove(mode))
}

pub fn accept(eval_dir: &Path, suite: &str, mode: &str, outcomes: &[Outcome]) -> Result<PathBuf, EvalError> {
    let file = file(eval_dir, suite);
    let mut modes = modes(&file)?;
    modes.insert(mode.to_owned(), verdicts(outcomes));
    write_json(&file, &modes).map(|()| file)
}
