//! Runs evals on this project.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::{Error, Runtime};
use crate::eval::metrics::Metrics;
use crate::eval::report::{Report, SuiteReport};
use crate::eval::suite::{self, Suite};
use crate::eval::{Harness, Outcome, Replay, baseline, examples, lessons};
use crate::protocol::{CallSkill, Problem};
use crate::registry::Catalog;
use crate::router::Lessons;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum EvalMode {
    /// Deterministic, and needs no key.
    #[default]
    Router,
    /// The model of this alias chooses, with executors off.
    Model(String),
    /// Whole turns with this model. `readonly` skills run, and all others are mocked.
    Execute(String),
    /// The skills' own input and output examples, as tests.
    Examples,
}

#[derive(Clone, Debug, Default)]
pub struct EvalOptions {
    pub mode: EvalMode,
    /// Paths, or names under `eval/`. Empty means every suite there.
    pub suites: Vec<PathBuf>,
    pub agent: Option<String>,
    /// The skill that a skill-creator file is about.
    pub skill: Option<String>,
    /// A JSONL file of further labelled requests for the router to learn.
    pub learn: Option<PathBuf>,
    pub repeat: Option<NonZeroUsize>,
    /// In place of the config's.
    pub tolerance: Option<f64>,
    /// Makes this run the baseline, and refits confidence if there are enough cases.
    pub accept: bool,
}

impl Runtime {
    pub async fn eval(&self, options: &EvalOptions) -> Result<Report, Error> {
        let (catalog, eval_dir) = (self.committed_catalog(), &self.config().paths.eval);
        let (mode, alias) = match &options.mode {
            EvalMode::Router => ("router".to_owned(), None),
            EvalMode::Model(alias) => (format!("model:{alias}"), Some(alias)),
            EvalMode::Execute(alias) => (format!("execute:{alias}"), Some(alias)),
            EvalMode::Examples => return self.run_examples(&catalog).await,
        };
        let suites = self.suites(options, &catalog)?;
        if suites.iter().all(|suite| suite.cases.is_empty()) {
            return Err(Error::Invalid(
                "there are no cases to score; put a suite in eval/, or let `skilldeck init` write one".into(),
            ));
        }
        if options.suites.is_empty() {
            baseline::refuse_orphans(eval_dir, &suites.iter().map(|suite| &*suite.name).collect::<Vec<_>>())?;
        }
        let replay = alias.map(|alias| self.replay(alias)).transpose()?;
        let learn = match &options.learn {
            Some(file) if !file.is_file() => {
                return Err(Error::Invalid(format!("there is no file {}", file.display())));
            }
            file => file.as_deref().map(lessons::corrections).transpose()?.unwrap_or_default(),
        };
        let taught = lessons::load(eval_dir)?;
        let harness = Harness {
            learn: &learn,
            agent: options.agent.as_deref(),
            model: replay.as_ref(),
            gateway: matches!(options.mode, EvalMode::Execute(_)).then_some(&self.0.gateway as &dyn CallSkill),
            repeat: options.repeat.unwrap_or(NonZeroUsize::MIN),
            ..self.harness(&catalog, &taught)
        };

        // An agent is offered other skills, so its verdicts are its own.
        let mode = options.agent.iter().fold(mode, |mode, agent| format!("{mode} as {agent}"));
        let tolerance = options.tolerance.unwrap_or(self.config().eval.tolerance);
        let mut scored = Vec::new();
        for suite in &suites {
            let before = baseline::load(eval_dir, &suite.name, &mode)?;
            let outcomes = harness.run(suite).await?;
            let baseline = before.map(|before| baseline::compare(&before, &outcomes, tolerance));
            scored.push(SuiteReport {
                name: suite.name.clone(),
                metrics: Metrics::of(&outcomes, replay.is_some()),
                baseline,
                outcomes,
            });
        }
        let mut report = report(mode, replay.map(|replay| replay.name().to_owned()), scored);
        if options.accept && report.suites.iter().all(|suite| suite.metrics.errors == 0) {
            self.accept(&mut report, &suites, options)?;
        }
        Ok(report)
    }

    /// Whether `name` is a suite's path, or its name under `eval/`.
    pub fn has_suite(&self, name: &Path) -> bool {
        suite::find(&[name.to_owned()], &self.config().paths.eval).is_ok()
    }

    /// A last good version lives only in this machine's store, and a fresh clone would not have it.
    pub(super) fn committed_catalog(&self) -> Catalog {
        let catalog = self.catalog();
        let is_stale = |name: &String| {
            catalog.problems().iter().any(|problem| problem.still_serving.is_some() && problem.skill == *name)
        };
        catalog.filtered(|version| !is_stale(&version.skill.name))
    }

    pub(super) fn suites(&self, options: &EvalOptions, catalog: &Catalog) -> Result<Vec<Suite>, Error> {
        let eval_dir = &self.config().paths.eval;
        options.skill.iter().try_for_each(|skill| catalog.find(skill).map(drop)).map_err(Error::Invalid)?;
        let load = |file: &PathBuf| suite::load(file, eval_dir, catalog, options.skill.as_deref());
        let suites = suite::find(&options.suites, eval_dir)?.iter().map(load).collect::<Result<Vec<_>, _>>()?;
        match suites.iter().enumerate().find(|(at, suite)| suites[..*at].iter().any(|other| other.name == suite.name)) {
            Some((_, suite)) => Err(Error::Invalid(format!(
                "two suites are named {}, and would share one baseline; rename one",
                suite.name
            ))),
            None => Ok(suites),
        }
    }

    /// For the router alone.
    pub(super) fn harness<'a>(&'a self, catalog: &'a Catalog, lessons: &'a Lessons) -> Harness<'a> {
        let parts = &self.0;
        Harness {
            config: &parts.config,
            catalog,
            lessons,
            learn: &[],
            embedders: &parts.embedders,
            prompts: &parts.prompts,
            progress: &parts.progress,
            agent: None,
            model: None,
            gateway: None,
            repeat: NonZeroUsize::MIN,
        }
    }

    /// An eval never starts a download that nobody has asked for.
    fn replay(&self, alias: &str) -> Result<Replay, Error> {
        let config = &self.0.models.config(alias).map_err(|error| Error::Invalid(error.to_string()))?;
        let is_absent = self.model_info(alias).is_ok_and(|model| model.is_fallback && model.pending_download.is_some());
        let model = match is_absent {
            true => {
                Err("no model is configured; name one under [model], or fetch the embedded one with `skilldeck pull`"
                    .into())
            }
            false => self.model(alias).map_err(|error| error.to_string()),
        };
        Ok(Replay::open(&self.config().paths.eval, alias, config, model)?)
    }

    fn accept(&self, report: &mut Report, suites: &[Suite], options: &EvalOptions) -> Result<(), Error> {
        let eval_dir = &self.config().paths.eval;
        for suite in &report.suites {
            report.written.push(baseline::accept(eval_dir, &suite.name, &report.mode, &suite.outcomes)?);
        }
        // Not after a model's run: a new calibration changes the hints, and the replies just cached would miss.
        let of_project = report.suites.iter().zip(suites).filter(|(_, suite)| {
            suite.catalog.is_none() && options.mode == EvalMode::Router && options.learn.is_none()
        });
        if lessons::recalibrate(eval_dir, of_project.flat_map(|(scored, _)| &scored.outcomes))? {
            report.written.push(lessons::calibration_file(eval_dir));
        }
        report.passed = true;
        Ok(())
    }

    async fn run_examples(&self, catalog: &Catalog) -> Result<Report, Error> {
        let (mut outcomes, skipped) = examples::run(catalog, &self.0.gateway).await;
        let unloaded = |problem: &Problem| Outcome {
            prompt: problem.skill.clone(),
            key: problem.skill.clone(),
            error: Some(problem.to_string()),
            ..Outcome::default()
        };
        outcomes.extend(self.catalog().problems().iter().filter(|problem| problem.is_error()).map(unloaded));
        if outcomes.is_empty() && skipped.is_empty() {
            return Err(Error::Invalid("no skill has an example with both an `input` and an `output`".into()));
        }
        let passed = outcomes.iter().all(|outcome| outcome.passed);
        let suite =
            SuiteReport { name: "examples".into(), metrics: Metrics::of(&outcomes, false), baseline: None, outcomes };
        Ok(Report { passed, skipped, ..report("examples".into(), None, vec![suite]) })
    }
}

fn report(mode: String, model: Option<String>, suites: Vec<SuiteReport>) -> Report {
    let embedder = |outcome: &Outcome| Some(outcome.route.embedder.clone()).filter(|name| !name.is_empty());
    let embedders: std::collections::BTreeSet<String> =
        suites.iter().flat_map(|suite| &suite.outcomes).filter_map(embedder).collect();
    let holds = |suite: &SuiteReport| {
        suite.metrics.errors == 0 && !suite.baseline.as_ref().is_some_and(baseline::Comparison::is_regression)
    };
    Report {
        passed: suites.iter().all(holds),
        embedders: embedders.into_iter().collect(),
        skilldeck: env!("CARGO_PKG_VERSION"),
        skipped: Vec::new(),
        written: Vec::new(),
        mode,
        model,
        suites,
    }
}
