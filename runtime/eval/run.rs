//! Puts a suite's cases through the production selector, and says of each whether it passed.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Instant;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::case::names_or_none;
use super::matching::{self, MadeCall};
use super::recorder::Recorder;
use super::replay::Repetition;
use super::suite::Suite;
use super::{Case, EvalError, Outcome, Replay};
use crate::agent::{Agent, Offer, Scope, Selector};
use crate::config::Config;
use crate::gateway::bundled;
use crate::protocol::text::did_you_mean;
use crate::protocol::{CallContext, CallSkill, Correction, Mode, OnProgress, Progress, Stop, Turn, Unit};
use crate::registry::Catalog;
use crate::router::{Embedders, Lessons};
use crate::template::Prompts;

#[derive(Clone, Copy)]
pub struct Harness<'a> {
    pub config: &'a Config,
    /// The project's skills, or a candidate for them.
    pub catalog: &'a Catalog,
    pub lessons: &'a Lessons,
    /// Further labelled requests for the router to learn, in suites with their own skills too.
    pub learn: &'a [Correction],
    pub embedders: &'a Arc<Embedders>,
    pub prompts: &'a Prompts,
    pub progress: &'a OnProgress,
    /// For suites that name none.
    pub agent: Option<&'a str>,
    /// With none, only the router is scored.
    pub model: Option<&'a Replay>,
    /// With none, executors are off.
    pub gateway: Option<&'a dyn CallSkill>,
    pub repeat: NonZeroUsize,
}

/// What all of a suite's cases share.
struct Setting<'a> {
    catalog: &'a Catalog,
    scope: Scope,
    offerable: Catalog,
    lessons: Lessons,
    selector: Selector,
    persona: Option<&'a str>,
}

impl Harness<'_> {
    pub async fn run(&self, suite: &Suite) -> Result<Vec<Outcome>, EvalError> {
        let setting = self.setting(suite)?;
        let runs: Vec<(usize, &Case)> = (0..self.repeat.get())
            .flat_map(|repetition| suite.cases.iter().map(move |case| (repetition, case)))
            .collect();
        // More routes at once than cores would only add waiting to each one's latency.
        let at_once =
            if self.model.is_some() { self.config.eval.concurrency.get() } else { rayon::current_num_threads() };
        let (task, total, mut done) = (format!("Scoring {}", suite.name), runs.len() as u64, 0);
        let scored: Vec<_> =
            runs.into_iter().map(|(repetition, case)| self.score(&setting, case, repetition)).collect();
        let tell = |_: &Outcome| {
            done += 1;
            (self.progress)(Progress { task: &task, done, total, unit: Unit::Items });
        };
        let mut outcomes: Vec<Outcome> = stream::iter(scored).buffered(at_once).inspect_ok(tell).try_collect().await?;
        // However often a case is run it is one case, which its worst run stands for.
        for (again, at) in outcomes.split_off(suite.cases.len()).into_iter().zip((0..suite.cases.len()).cycle()) {
            let mut usage = outcomes[at].usage;
            usage += again.usage;
            if outcomes[at].passed && !again.passed {
                outcomes[at] = again;
            }
            outcomes[at].usage = usage;
        }
        Ok(outcomes)
    }

    fn setting<'s>(&'s self, suite: &'s Suite) -> Result<Setting<'s>, EvalError> {
        let (catalog, scope, mut lessons) = match &suite.catalog {
            Some(_) if self.gateway.is_some() => {
                return Err(EvalError::Setup(format!(
                    "the skills of the suite {} have no code to execute",
                    suite.name
                )));
            }
            Some(own) => (own, Scope::default(), Lessons::default()),
            None => (
                self.catalog,
                Scope::of(suite.agent.as_deref().or(self.agent), self.config).map_err(EvalError::Setup)?,
                self.lessons.clone(),
            ),
        };
        lessons.corrections.extend(self.learn.iter().cloned());
        let offerable = catalog.filtered(|version| scope.exclusion(&version.skill).is_none());
        Ok(Setting {
            selector: Selector::new(&offerable, &lessons, self.embedders.clone()),
            persona: scope.persona(catalog).map_err(EvalError::Setup)?,
            catalog,
            scope,
            offerable,
            lessons,
        })
    }

    async fn score(&self, setting: &Setting<'_>, case: &Case, repetition: usize) -> Result<Outcome, EvalError> {
        let mut outcome = Outcome {
            prompt: case.prompt.clone(),
            expect: case.expect.clone(),
            key: case.key(self.model.is_some(), self.gateway.is_some()),
            only_rejects: !case.reject.is_empty() && case.expect.is_empty(),
            ..Outcome::default()
        };
        let case = match setting.resolve(case) {
            Ok(case) => case,
            Err(fault) => return Ok(Outcome { error: Some(fault), ..outcome }),
        };
        let among = |names: &Vec<String>| {
            setting
                .offerable
                .filtered(|version| names.contains(&version.skill.name) || bundled::is_built_in(&version.skill))
        };
        let narrowed = case
            .candidates
            .as_ref()
            .map(|names| Selector::new(&among(names), &setting.lessons, self.embedders.clone()));
        let selector = narrowed.as_ref().unwrap_or(&setting.selector);

        selector.router.prepare(&case.prompt).await.map_err(EvalError::NoEmbedder)?;
        let clock = Instant::now();
        let ranking = selector.router.rank(&case.prompt).await;
        outcome.latency_ms = clock.elapsed().as_secs_f64() * 1000.0;
        ranking.fallback.clone().map_or(Ok(()), |reason| Err(EvalError::NoEmbedder(reason)))?;
        outcome.expect.clone_from(&case.expect);
        (outcome.route, outcome.features) = (selector.describe(&ranking), ranking.features);
        (outcome.taught, outcome.had_choice) = (selector.router.was_taught(&case.prompt), selector.choices() > 1);
        let offered = Offer::new(selector, ranking.clone(), &[]).within(selector, self.config.limits.tool_tokens.get());
        let tokens = |at| selector.tool(at).tokens;
        outcome.tool_tokens = (offered.skills.into_iter().map(tokens).sum(), (0..selector.choices()).map(tokens).sum());

        let miss = match self.model {
            None => judge_route(&case, &mut outcome),
            Some(replay) => {
                let recorder = Recorder { selector, gateway: self.gateway, last_result: Default::default() };
                let agent = Agent {
                    model: &Repetition(replay, repetition),
                    selector,
                    skills: &recorder,
                    prompts: self.prompts,
                    limits: self.config.limits,
                    persona: setting.persona,
                    selects_only: self.gateway.is_none(),
                };
                // In test mode the gateway mocks whatever is not `readonly`.
                let context = CallContext { mode: Mode::Test, ..CallContext::new("eval") };
                let turn = agent.turn_from(ranking, &case.prompt, &[], &context, &|_| {}).await;
                replay.check(&case.prompt)?;
                judge_turn(&case, &turn, &recorder, &mut outcome)
            }
        };
        Ok(Outcome {
            passed: miss.is_none() && outcome.error.is_none(),
            miss: miss.filter(|_| outcome.error.is_none()),
            ..outcome
        })
    }
}

impl Setting<'_> {
    /// The case with titles turned into names, or why its label cannot be met.
    fn resolve(&self, case: &Case) -> Result<Case, String> {
        let mut case = case.clone();
        let called = case.calls.iter_mut().map(|call| &mut call.skill);
        for name in
            case.expect.iter_mut().chain(&mut case.reject).chain(case.candidates.iter_mut().flatten()).chain(called)
        {
            let unknown = |_| {
                format!(
                    "the case names `{name}`, which is not a skill that loads{}",
                    did_you_mean(name, self.catalog.names())
                )
            };
            *name = self.catalog.find(name).map_err(unknown)?.skill.name.clone();
        }
        let is_candidate = |name: &String| case.candidates.as_ref().is_none_or(|names| names.contains(name));
        if let Some(name) = case.expect.iter().find(|name| case.reject.contains(name) || !is_candidate(name)) {
            return Err(format!("the case expects `{name}`, but its own `reject` or `candidates` rules that out"));
        }
        for call in case.calls.iter().filter(|call| !call.exhaustive) {
            let known: Vec<&str> =
                self.catalog.find(&call.skill)?.skill.parameters.properties().map(|(name, _)| name).collect();
            if let Some((name, _)) =
                call.arguments.iter().find(|(name, _)| !known.is_empty() && !known.contains(&&**name))
            {
                return Err(format!("`{}` has no parameter `{name}`{}", call.skill, did_you_mean(name, known)));
            }
        }
        let excluded = |name: &String| Some((name.clone(), self.scope.exclusion(&self.catalog.get(name)?.skill)?.1));
        match case.expect.iter().find_map(excluded) {
            Some((name, reason)) => Err(format!("the case expects `{name}`, but {reason}")),
            None => Ok(case),
        }
    }
}

/// Returns the miss, if it is one. Abstaining on a case that needs a skill is no miss, because in a turn
/// the model is still offered it; only the baseline holds that against a case.
fn judge_route(case: &Case, outcome: &mut Outcome) -> Option<String> {
    let route = &outcome.route;
    outcome.abstains_wrongly = route.abstains && !case.expect.is_empty();
    outcome.chosen = route
        .ranked
        .iter()
        .take(1)
        .filter(|_| !route.abstains || !case.expect.is_empty())
        .map(|first| first.skill.clone())
        .collect();
    let unranked = case.expect.iter().find(|skill| route.ranked.iter().all(|ranked| ranked.skill != **skill));
    let is_right = if case.expect.is_empty() {
        !case.reject.is_empty() || outcome.chosen.is_empty()
    } else {
        outcome.router_is_right()
    };
    match unranked {
        _ if !is_right || chose_rejected(case, outcome) => Some(wrong_choice(case, outcome)),
        Some(skill) => Some(format!("{skill} is not in the first ten")),
        None => None,
    }
}

fn judge_turn(case: &Case, turn: &Turn, recorder: &Recorder<'_>, outcome: &mut Outcome) -> Option<String> {
    outcome.usage = turn.usage;
    outcome.latency_ms += turn.duration_ms;
    outcome.reselections.clone_from(&turn.selection.reselections);
    outcome.error = turn.error.clone().filter(|_| turn.stop == Stop::Failed);
    // A call that failed and was made good does not count. If none was, the skill may still be the right one.
    let own: Vec<_> = turn
        .calls
        .iter()
        .filter_map(|call| {
            Some((call, recorder.selector.skill(&call.skill).filter(|skill| !bundled::is_built_in(skill))?))
        })
        .collect();
    let any_accepted = own.iter().any(|(call, _)| call.error.is_none());
    let counted = own.iter().filter(|(call, _)| call.error.is_none() || !any_accepted);
    let made: Vec<MadeCall<'_>> = counted
        .map(|(call, skill)| MadeCall { skill: &call.skill, params: &call.params, schema: &skill.parameters })
        .collect();
    for call in &made {
        if !outcome.chosen.iter().any(|skill| skill == call.skill) {
            outcome.chosen.push(call.skill.to_owned());
        }
    }

    let same_skills =
        outcome.chosen.len() == case.expect.len() && case.expect.iter().all(|skill| outcome.chosen.contains(skill));
    outcome.arguments_right =
        (!case.calls.is_empty()).then(|| any_accepted && matching::calls_match(&case.calls, &made));
    let last_result = recorder.last_result.lock().take().unwrap_or_default();
    let lacking = case.answer.iter().find(|text| !turn.answer.to_lowercase().contains(&text.to_lowercase()));
    let result_is_wrong = case.result.as_ref().is_some_and(|expected| !matching::holds(expected, &last_result));
    let judges_result = recorder.gateway.is_some() && (case.result.is_some() || !case.answer.is_empty());
    outcome.result_right = judges_result.then_some(lacking.is_none() && !result_is_wrong);

    if (!same_skills && !outcome.only_rejects) || chose_rejected(case, outcome) {
        Some(wrong_choice(case, outcome))
    } else if let Some(error) =
        own.last().and_then(|(call, _)| call.error.as_ref()).filter(|_| !any_accepted && !case.expect.is_empty())
    {
        Some(format!("the call failed: {error}"))
    } else if outcome.arguments_right == Some(false) {
        Some(format!(
            "wrong arguments: {}",
            made.iter().map(|call| call.params.to_string()).collect::<Vec<_>>().join(", ")
        ))
    } else if outcome.result_right == Some(false) {
        Some(lacking.map_or_else(
            || format!("wrong result: {last_result}"),
            |text| format!("the answer lacks \"{text}\": {}", turn.answer),
        ))
    } else {
        None
    }
}

fn chose_rejected(case: &Case, outcome: &Outcome) -> bool {
    case.reject.iter().any(|skill| outcome.chosen.contains(skill))
}

fn wrong_choice(case: &Case, outcome: &Outcome) -> String {
    format!("expected {}, got {}", case.wanted(), names_or_none(&outcome.chosen))
}
