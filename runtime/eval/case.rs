//! One labelled request, and what came of it.

use serde::Serialize;
use serde_json::{Value, json};

use crate::protocol::{Reselection, Route, Usage};
use crate::router::calibration::Features;

#[derive(Clone, Debug, Default)]
pub struct Case {
    pub prompt: String,
    /// Every skill that is needed; none, if it is empty and `reject` is too.
    pub expect: Vec<String>,
    /// Skills that must not be chosen, whatever else is.
    pub reject: Vec<String>,
    /// The only skills on offer.
    pub candidates: Option<Vec<String>>,
    /// The calls to be made, in any order, if arguments are to be checked.
    pub calls: Vec<ExpectedCall>,
    /// Texts that the final answer must hold.
    pub answer: Vec<String>,
    /// What the last call's result must hold.
    pub result: Option<Value>,
}

#[derive(Clone, Debug)]
pub struct ExpectedCall {
    pub skill: String,
    /// Each parameter's accepted values; `null` among them means that it may be left out.
    pub arguments: Vec<(String, Vec<Value>)>,
    /// Whether a parameter that is not listed makes the call wrong.
    pub exhaustive: bool,
}

impl Case {
    /// Its name in a baseline. With another label it is another case, but only the parts of the label
    /// that are scored count.
    pub fn key(&self, scores_arguments: bool, scores_result: bool) -> String {
        let mut key = format!("{} → {}", self.prompt, self.wanted());
        key.extend(self.candidates.iter().map(|names| format!(" among {}", names.join(", "))));
        let calls = self.calls.iter().filter(|_| scores_arguments);
        key.extend(
            calls.flat_map(|call| &call.arguments).map(|(name, accepted)| format!(" {name}={}", json!(accepted))),
        );
        if scores_result && (self.result.is_some() || !self.answer.is_empty()) {
            key.push_str(&format!(" giving {}", json!([self.result, self.answer])));
        }
        key
    }

    pub fn wanted(&self) -> String {
        match (&self.expect[..], &self.reject[..]) {
            (expect, []) => names_or_none(expect),
            ([], reject) => format!("not {}", reject.join(" or ")),
            (expect, reject) => format!("{}, not {}", names_or_none(expect), reject.join(" or ")),
        }
    }
}

pub fn names_or_none(names: &[String]) -> String {
    if names.is_empty() { "none".into() } else { names.join(" + ") }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Outcome {
    pub prompt: String,
    pub expect: Vec<String>,
    /// The model's calls; or the router's first skill, unless it abstains on a case that needs none.
    pub chosen: Vec<String>,
    pub passed: bool,
    /// Why it did not pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub miss: Option<String>,
    /// Why it could not be scored at all. Such a case is in no rate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The router has this very request as an example or a correction, so it is in no rate either.
    pub taught: bool,
    #[serde(flatten)]
    pub route: Route,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments_right: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result_right: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reselections: Vec<Reselection>,
    pub usage: Usage,
    pub latency_ms: f64,
    #[serde(skip)]
    pub key: String,
    /// With no model: the case needs a skill, and the router abstains.
    #[serde(skip)]
    pub abstains_wrongly: bool,
    /// A case that only says what must not be chosen.
    #[serde(skip)]
    pub only_rejects: bool,
    /// Whether there was more than one skill to choose from.
    #[serde(skip)]
    pub had_choice: bool,
    #[serde(skip)]
    pub features: Features,
    /// The estimated tokens of the skills that were offered, and of all that could have been.
    #[serde(skip)]
    pub tool_tokens: (usize, usize),
}

impl Outcome {
    pub fn is_unseen(&self) -> bool {
        self.error.is_none() && !self.taught
    }

    pub fn router_is_right(&self) -> bool {
        self.route.ranked.first().is_some_and(|first| self.expect.contains(&first.skill))
    }
}
