//! How well skills are chosen: asking why, correcting a turn, and running the evals.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Actor, conflict, invalid};
use crate::app::{Chat, Error, EvalMode, EvalOptions, Explanation};
use crate::eval::baseline::{Comparison, Flip};
use crate::eval::report::{ConfusionPlot, SuiteReport};
use crate::protocol::{Correction, EvalRun, KeyScope};

const MAX_MISSES_KEPT: usize = 200;

#[derive(Debug, Serialize, JsonSchema)]
pub struct EvalReport {
    #[serde(flatten)]
    pub run: EvalRun,
    #[schemars(with = "Vec<ScoredSuite>")]
    pub suites: Value,
}

#[derive(Serialize, JsonSchema)]
struct ScoredSuite {
    name: String,
    cases: usize,
    passed: usize,
    /// Cases that could not be scored.
    errors: usize,
    /// The share of unseen cases whose skill was first.
    top1: Option<f64>,
    /// Null if no run of this suite in this mode has been accepted.
    baseline: Option<Comparison>,
    confusion: ConfusionPlot,
    /// The first 200.
    misses: Vec<Flip>,
}

impl Actor {
    /// How far `skill` got in a turn. Turns are numbered from 1.
    pub async fn why(&self, conversation: &str, turn: u32, skill: &str) -> Result<Explanation, Error> {
        self.key.require(KeyScope::Edit)?;
        self.chat_after(conversation, turn).await?.why(skill)
    }

    /// Makes an eval case of a turn's request, which the router learns from at once.
    pub async fn correct(&self, conversation: &str, turn: u32, skills: &[String]) -> Result<Correction, Error> {
        self.key.require(KeyScope::Admin)?;
        let correction = self.chat_after(conversation, turn).await?.correct(skills)?;
        let needed = if skills.is_empty() { "no skill".to_owned() } else { correction.expect.join(", ") };
        self.store().note(self.deed("teach").about(format!("turn {turn} of {conversation} needs {needed}"))).await?;
        Ok(correction)
    }

    /// With the router alone, or with a model, which costs money and so needs an admin.
    pub async fn run_eval(&self, model: Option<String>) -> Result<EvalReport, Error> {
        self.key.require(if model.is_some() { KeyScope::Admin } else { KeyScope::Edit })?;
        let _alone = self.runtime.0.evaluating.try_lock().map_err(|_| conflict("an eval is running already"))?;
        if let Some(alias) = &model {
            self.runtime.0.models.config(alias).map_err(|error| invalid("model", error.to_string()))?;
        }
        let options = EvalOptions { mode: model.map_or(EvalMode::Router, EvalMode::Model), ..EvalOptions::default() };
        let (at, report) = (Timestamp::now(), self.runtime.eval(&options).await?);
        let suites: Vec<ScoredSuite> = report.suites.into_iter().map(ScoredSuite::of).collect();
        let run = EvalRun {
            id: 0,
            at,
            author: self.key.caller(),
            mode: report.mode,
            passed: report.passed,
            cases: suites.iter().map(|suite| suite.cases as u32).sum(),
            cases_passed: suites.iter().map(|suite| suite.passed as u32).sum(),
        };
        self.eval_run(self.store().add_eval_run(run, json!(suites)).await?).await
    }

    /// Newest first.
    pub async fn eval_runs(&self) -> Result<Vec<EvalRun>, Error> {
        self.key.require(KeyScope::Edit)?;
        Ok(self.store().eval_runs().await?)
    }

    pub async fn eval_run(&self, id: u32) -> Result<EvalReport, Error> {
        self.key.require(KeyScope::Edit)?;
        let found = self.store().eval_run(id).await?.map(|(run, suites)| EvalReport { run, suites });
        found.ok_or_else(|| Error::NotFound(format!("there is no eval run {id}")))
    }

    async fn chat_after(&self, conversation: &str, turn: u32) -> Result<Chat, Error> {
        let found = self.conversation(conversation).await?;
        let last_turn = self.store().turns(found.id).await?.into_iter().zip(1..).find(|&(_, number)| number == turn);
        let (last_turn, _) =
            last_turn.ok_or_else(|| Error::NotFound(format!("that conversation has no turn {turn}")))?;
        let mut chat = self.chat(found.agent.as_deref())?;
        chat.last_turn = Some(last_turn);
        Ok(chat)
    }
}

impl ScoredSuite {
    fn of(suite: SuiteReport) -> Self {
        let confusion = suite.confusion_plot();
        let missed = suite.outcomes.into_iter().filter(|outcome| !outcome.passed).take(MAX_MISSES_KEPT);
        Self {
            name: suite.name,
            cases: suite.metrics.cases,
            passed: suite.metrics.passed,
            errors: suite.metrics.errors,
            top1: suite.metrics.top1.map(|rate| rate.value),
            baseline: suite.baseline,
            confusion,
            misses: missed
                .map(|outcome| Flip {
                    now: outcome.error.or(outcome.miss).unwrap_or_default(),
                    prompt: outcome.prompt,
                    expect: outcome.expect,
                    chosen: outcome.chosen,
                    key: outcome.key,
                })
                .collect(),
        }
    }
}
