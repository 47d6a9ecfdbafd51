//! Why a turn went as it did, and telling the router that it went wrong.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Chat, Error};
use crate::eval::lessons;
use crate::protocol::text::count;
use crate::protocol::{Correction, ErrorCode, Stage, Turn};

/// How far one skill got in a turn.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Explanation {
    pub skill: String,
    pub stage: Stage,
    pub reason: String,
}

impl Chat {
    /// The latest turn of this conversation.
    pub fn last_turn(&self) -> Result<&Turn, Error> {
        self.last_turn.as_ref().ok_or_else(|| Error::NotFound("there is no turn yet in this conversation".into()))
    }

    /// The step at which `skill` dropped out of the last turn.
    pub fn why(&self, skill: &str) -> Result<Explanation, Error> {
        let (turn, catalog) = (self.last_turn()?, self.runtime.catalog());
        let selection = &turn.selection;
        let found = catalog.find(skill);
        let name = found.as_ref().map_or(skill, |version| &version.skill.name).to_owned();
        let told = |stage, reason: String| Ok(Explanation { skill: name.clone(), stage, reason });

        if let Some(excluded) = selection.excluded.iter().find(|excluded| excluded.skill == name) {
            return told(excluded.stage, excluded.reason.clone());
        }
        let ranked = &selection.route.ranked;
        let place = match (ranked.iter().position(|ranked| ranked.skill == name), ranked.first()) {
            (Some(0), _) => {
                format!("the router ranked it first, with {:.0}% confidence", selection.route.confidence * 100.0)
            }
            (Some(at), Some(first)) => format!(
                "the router ranked it number {}, at {:.1} against {:.1} for {}",
                at + 1,
                ranked[at].score,
                first.score,
                first.skill
            ),
            _ => "the router did not rank it in the first ten".to_owned(),
        };
        let mut calls = turn.calls.iter().filter(|call| call.skill == name);
        if let Some(call) = calls.clone().rfind(|call| call.error.is_none()).or(calls.next_back()) {
            let doubt = selection.reselections.iter().find(|doubt| doubt.skill.as_ref() == Some(&name));
            return match &call.error {
                None => told(
                    Stage::Ran,
                    doubt.map_or(format!("the model chose it, and {place}"), |doubt| {
                        format!("it ran, with a doubt: {}", doubt.reason)
                    }),
                ),
                Some(error) => told(
                    if is_refusal(error.code) { Stage::Refused } else { Stage::Failed },
                    error.message.trim_start_matches("refused: ").to_owned(),
                ),
            };
        }
        if let Some(doubt) = selection.reselections.iter().find(|doubt| doubt.skill.as_ref() == Some(&name)) {
            return told(Stage::Reselected, doubt.reason.clone());
        }
        if selection.chosen.contains(&name) {
            return told(Stage::Reselected, format!("{place}, but the request does not give the values that it needs"));
        }
        if selection.offered.contains(&name) {
            let chose = turn.calls.last().map_or("no skill", |call| &call.skill);
            return told(Stage::NotChosen, format!("it was offered and {place}, but the model chose {chose}"));
        }
        match found.map(|version| self.exclusion(version)) {
            Err(reason) => told(Stage::NotLoaded, reason),
            Ok(Some((stage, reason))) => told(stage, reason),
            Ok(None) if selection.withheld == 0 && !selection.offered.is_empty() => {
                told(Stage::NotLoaded, "it was not there yet when that turn ran".into())
            }
            Ok(None) => told(
                Stage::NotShortlisted,
                format!("only {} fitted, and {place}", count(selection.offered.len(), "skill")),
            ),
        }
    }

    /// Says that the last turn's request needs these skills, or none. That becomes an eval case in
    /// `eval/corrections.jsonl`, which the router learns from at once.
    pub fn correct(&self, skills: &[String]) -> Result<Correction, Error> {
        let prompt = self.last_turn()?.request.clone();
        let offerable = |name: &String| {
            let version = self.runtime.skill(name)?;
            match self.scope.exclusion(&version.skill) {
                Some((_, reason)) => Err(Error::Invalid(format!("`{name}` is never offered to the model: {reason}"))),
                None => Ok(version.skill.name.clone()),
            }
        };
        let correction = Correction {
            prompt,
            expect: skills.iter().filter(|_| skills != ["none"]).map(offerable).collect::<Result<_, _>>()?,
        };
        lessons::teach(&self.runtime.config().paths.eval, &correction)?;
        Ok(correction)
    }
}

fn is_refusal(code: ErrorCode) -> bool {
    use ErrorCode::*;
    matches!(
        code,
        ConfirmationRequired | Declined | Forbidden | Disabled | NotReady | NotFound | RateLimited | InvalidParams
    )
}
