//! The rollups and the queue in Prometheus's text format. Counters are the store's, so they outlast a restart.

use std::collections::BTreeMap;

use super::Actor;
use crate::app::Error;
use crate::protocol::{KeyScope, Period, Tally, Window};

/// Powers of two, at which the rollups' bins end.
const BUCKETS_MS: [f64; 10] = [0.25, 1.0, 4.0, 16.0, 64.0, 256.0, 1024.0, 4096.0, 16384.0, 65536.0];

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    fn family(&mut self, name: &str, kind: &str, help: &str) {
        self.0 += &format!("# HELP skilldeck_{name} {help}\n# TYPE skilldeck_{name} {kind}\n");
    }

    fn sample(&mut self, name: &str, labels: &[(&str, &str)], value: impl std::fmt::Display) {
        let escaped = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let labels: Vec<String> = labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        self.0 += &format!("skilldeck_{name}{labels} {value}\n");
    }
}

impl Actor {
    pub async fn metrics(&self) -> Result<String, Error> {
        self.key.require(KeyScope::Edit)?;
        self.store().roll_up().await?;
        let (ever, mut text) = (Window { period: Period::AllTime, since: 0 }, Exposition::default());
        let mut by_skill = BTreeMap::<String, Tally>::new();
        text.family("calls_total", "counter", "Live calls that have ended.");
        for row in self.store().totals(ever).await? {
            let (Tally { successes, failures, cancelled, refused, .. }, version) =
                (&row.tally, row.version.to_string());
            for (outcome, count) in
                [("success", successes), ("failure", failures), ("cancelled", cancelled), ("refused", refused)]
            {
                text.sample(
                    "calls_total",
                    &[("skill", &row.skill), ("version", &version), ("outcome", outcome)],
                    count,
                );
            }
            by_skill.entry(row.skill).or_default().add(&row.tally);
        }
        text.family("call_duration_seconds", "histogram", "How long the calls that started took.");
        for (skill, tally) in &by_skill {
            let bounds = BUCKETS_MS.map(|bound| ((bound / 1000.0).to_string(), tally.at_most(bound)));
            for (bound, count) in bounds.into_iter().chain([("+Inf".to_owned(), tally.timed())]) {
                text.sample("call_duration_seconds_bucket", &[("skill", skill), ("le", &bound)], count);
            }
            text.sample("call_duration_seconds_sum", &[("skill", skill)], tally.total_ms / 1000.0);
            text.sample("call_duration_seconds_count", &[("skill", skill)], tally.timed());
        }

        let usage = self.store().usage(ever).await?;
        let labelled = usage
            .iter()
            .map(|row| ([("agent", &*row.agent), ("skill", &*row.skill), ("model", &*row.model)], row.usage));
        text.family("tokens_total", "counter", "Tokens of chat turns and prompt skills.");
        for (labels, usage) in labelled.clone() {
            for (direction, count) in [("input", usage.input_tokens), ("output", usage.output_tokens)] {
                text.sample("tokens_total", &[&labels[..], &[("direction", direction)]].concat(), count);
            }
        }
        text.family("cost_total", "counter", "Their cost, where the model has prices.");
        labelled
            .filter_map(|(labels, usage)| Some((labels, usage.cost?)))
            .for_each(|(labels, cost)| text.sample("cost_total", &labels, cost));

        text.family("waiting_calls", "gauge", "Calls that have not started.");
        for queue in self.store().queues().await? {
            let state = if queue.is_ready { "queued" } else { "awaiting_approval" };
            text.sample("waiting_calls", &[("skill", &queue.skill), ("state", state)], queue.length);
        }
        text.family("running_calls", "gauge", "Calls under way in this process.");
        text.sample("running_calls", &[], self.runtime.calls_under_way());
        text.family("skills", "gauge", "Skills that are loaded.");
        text.sample("skills", &[], self.runtime.skills().len());
        Ok(text.0)
    }
}
