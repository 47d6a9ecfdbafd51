//! What an eval found, as data and as the files that CI systems and browsers read.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::Outcome;
use super::baseline::Comparison;
use super::metrics::{Metrics, Rate};
use crate::template::render_markup;

/// The confusion plot shows the labels with the most confusion, up to this many.
const PLOTTED_LABELS: usize = 24;

#[derive(Debug, Serialize)]
pub struct Report {
    /// No regression, and no case that could not be scored.
    pub passed: bool,
    /// `router`, `model:ALIAS`, `execute:ALIAS` or `examples`.
    pub mode: String,
    pub model: Option<String>,
    pub embedders: Vec<String>,
    pub skilldeck: &'static str,
    pub suites: Vec<SuiteReport>,
    /// Skills whose examples were not run, because they may write.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
    /// By `--accept`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub written: Vec<PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct SuiteReport {
    pub name: String,
    #[serde(flatten)]
    pub metrics: Metrics,
    /// `None` when no run of this suite in this mode has been accepted.
    pub baseline: Option<Comparison>,
    pub outcomes: Vec<Outcome>,
}

/// Expected labels down, chosen across.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ConfusionPlot {
    pub labels: Vec<String>,
    pub rows: Vec<ConfusionRow>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ConfusionRow {
    pub label: String,
    /// At least 1, so that it can be divided by.
    pub total: usize,
    pub counts: Vec<usize>,
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

impl SuiteReport {
    /// Each figure that this suite has: its name, its value, and a note.
    pub fn figures(&self) -> Vec<(String, String, String)> {
        let metrics = &self.metrics;
        let rate = |name: &str, rate: Option<Rate>, more: &str| {
            rate.map(|rate| {
                (
                    name.to_owned(),
                    percent(rate.value),
                    format!("{:.1} to {:.1}, n = {}{more}", rate.low * 100.0, rate.high * 100.0, rate.cases),
                )
            })
        };
        let threshold =
            metrics.abstain_below_for_95.map(|value| format!(", with abstain_below = {value}")).unwrap_or_default();
        let refit = metrics
            .refitted_calibration_error
            .map(|error| format!("{} after a refit, cross-validated", percent(error)));
        let usage = metrics.usage;
        let mut figures = vec![rate("top-1", metrics.top1, "")];
        figures.extend(metrics.recall.iter().map(|(k, recall)| rate(&format!("recall@{k}"), Some(*recall), "")));
        figures.extend([
            rate("in-scope recall", metrics.in_scope_recall, ""),
            rate("abstention", metrics.abstention, ""),
            rate("abstention at 95% recall", metrics.abstention_at_95, &threshold),
            rate("argument accuracy", metrics.argument_accuracy, ""),
            rate("result accuracy", metrics.result_accuracy, ""),
            rate("re-selected", metrics.reselected, ""),
            metrics
                .calibration_error
                .map(|error| ("calibration error".into(), percent(error), refit.unwrap_or_default())),
            (metrics.tool_tokens > 0).then(|| {
                (
                    "tool tokens".into(),
                    metrics.tool_tokens.to_string(),
                    format!("a request; {} if all were sent", metrics.tool_tokens_if_all_sent),
                )
            }),
            (usage.input_tokens > 0).then(|| {
                let cost = usage.cost.map(|cost| format!(", cost {cost:.4}")).unwrap_or_default();
                (
                    "model tokens".into(),
                    usage.input_tokens.to_string(),
                    format!("in, {} out{cost}", usage.output_tokens),
                )
            }),
            Some((
                "latency".into(),
                format!("{:.1} ms", metrics.latency_p50_ms),
                format!("median; p95 {:.1} ms", metrics.latency_p95_ms),
            )),
        ]);
        figures.into_iter().flatten().collect()
    }

    /// Why this case fails the gate, if it does.
    fn gate_failure<'a>(&'a self, outcome: &'a Outcome, mode: &str) -> Option<&'a str> {
        let regressions = self.baseline.iter().filter(|comparison| comparison.is_regression());
        let flip = regressions.flat_map(|comparison| &comparison.broke).find(|flip| flip.key == outcome.key);
        flip.map(|flip| &*flip.now).or(outcome.miss.as_deref().filter(|_| mode == "examples"))
    }

    pub fn confusion_plot(&self) -> ConfusionPlot {
        let Metrics { confused, skills, .. } = &self.metrics;
        let mut labels: Vec<&str> = Vec::new();
        for label in
            confused.iter().flat_map(|pair| [&pair.expected, &pair.chosen]).chain(skills.iter().map(|row| &row.skill))
        {
            if labels.len() < PLOTTED_LABELS && !labels.contains(&&**label) {
                labels.push(label);
            }
        }
        let abstained = self
            .outcomes
            .iter()
            .filter(|outcome| {
                outcome.is_unseen() && outcome.passed && outcome.expect.is_empty() && !outcome.only_rejects
            })
            .count();
        let count = |expected: &str, chosen: &str| match expected {
            "none" if chosen == "none" => abstained,
            _ if expected == chosen => skills.iter().find(|row| row.skill == expected).map_or(0, |row| row.right),
            _ => confused
                .iter()
                .find(|pair| pair.expected == expected && pair.chosen == chosen)
                .map_or(0, |pair| pair.cases),
        };
        let row = |expected: &&str| {
            let counts: Vec<usize> = labels.iter().map(|chosen| count(expected, chosen)).collect();
            ConfusionRow { label: expected.to_string(), total: counts.iter().sum::<usize>().max(1), counts }
        };
        ConfusionPlot {
            rows: labels.iter().map(row).collect(),
            labels: labels.iter().map(ToString::to_string).collect(),
        }
    }
}

impl Report {
    /// Only what fails the gate is a failure. A miss that the baseline knows, or a new case's, is skipped.
    pub fn to_junit(&self) -> Result<String, String> {
        let suite = |suite: &SuiteReport| {
            let case = |outcome: &Outcome| {
                let (verdict, message) = match (&outcome.error, suite.gate_failure(outcome, &self.mode), &outcome.miss)
                {
                    (Some(error), ..) => ("error", error.as_str()),
                    (None, Some(failure), _) => ("failure", failure),
                    (None, None, Some(miss)) => ("skipped", miss.as_str()),
                    (None, None, None) => ("passed", ""),
                };
                json!({"name": outcome.key, "seconds": format!("{:.4}", outcome.latency_ms / 1000.0), "verdict": verdict, "message": message})
            };
            json!({"name": suite.name, "cases": suite.outcomes.iter().map(case).collect::<Vec<_>>()})
        };
        render_markup(
            include_str!("junit.xml.jinja"),
            json!({"mode": self.mode, "suites": self.suites.iter().map(suite).collect::<Vec<_>>()}),
        )
    }

    /// One file, with no script and nothing fetched.
    pub fn to_html(&self) -> Result<String, String> {
        let extras: Vec<_> = self
            .suites
            .iter()
            .map(|suite| json!({"figures": suite.figures(), "plot": suite.confusion_plot()}))
            .collect();
        render_markup(include_str!("page.html.jinja"), json!({"report": self, "extras": extras}))
    }
}
