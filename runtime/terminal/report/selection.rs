//! Routes, selection traces, evals and suggestions, laid out for reading.

use super::{cell, facts, section, table};
use crate::app::{Explanation, Suggestion};
use crate::config::Paths;
use crate::eval::baseline::{Comparison, Flip};
use crate::eval::report::{Report, SuiteReport};
use crate::protocol::text::{count, one_line, shorten};
use crate::protocol::{Correction, Route, Stage, Turn};
use crate::terminal::table::align;
use crate::terminal::{ACCENT, BAD, BOLD, CAUTION, DIM, GOOD, Line, PLAIN};

/// A longer list is cut, and `--json` or `--html` has the rest.
const ROWS_LISTED: usize = 10;
const FLIPS_LISTED: usize = 50;
const PROMPT_CHARS: usize = 70;

pub fn route(route: &Route) -> Vec<Line> {
    let row = |ranked: &crate::protocol::Ranked| {
        vec![Line::new(PLAIN, format!("{:6.2}", ranked.score)), Line::new(ACCENT, &ranked.skill)]
    };
    let mut lines = align(route.ranked.iter().map(row).collect(), None);
    lines.push(confidence(route));
    lines
}

fn confidence(route: &Route) -> Line {
    let verdict = if route.abstains { "; probably no skill fits" } else { "" };
    Line::new(PLAIN, format!("{:.0}% confident of the first{verdict}", route.confidence * 100.0))
        .and(DIM, format!(" ({})", route.embedder))
}

pub fn trace(turn: &Turn) -> Vec<Line> {
    let selection = &turn.selection;
    let or_none = |names: Vec<String>| {
        Some(if names.is_empty() { Line::new(DIM, "none") } else { Line::new(PLAIN, names.join(", ")) })
    };
    let withheld =
        if selection.withheld > 0 { format!(", and {} more by search", selection.withheld) } else { String::new() };
    let ranked = selection.route.ranked.iter().take(5).map(|ranked| format!("{} {:.1}", ranked.skill, ranked.score));
    let excluded = selection
        .excluded
        .iter()
        .take(ROWS_LISTED)
        .map(|excluded| format!("{} ({})", excluded.skill, stage(excluded.stage)));
    let mut lines = facts([
        ("request", Some(cell(&turn.request))),
        ("left out", or_none(excluded.collect()).filter(|_| !selection.excluded.is_empty())),
        ("offered", Some(cell(&selection.offered.join(", ")).and(DIM, withheld))),
        ("ranked", or_none(ranked.collect())),
        ("router", Some(confidence(&selection.route))),
        ("no embedder", selection.route.fallback.as_ref().map(|reason| Line::new(CAUTION, reason))),
        ("read as", selection.follows_up.then(|| Line::new(PLAIN, "a follow-up to the last call"))),
        ("hinted", selection.hint.as_ref().map(|skill| Line::new(PLAIN, skill))),
        ("opinion", selection.second_opinion.as_ref().map(|skill| Line::new(PLAIN, format!("the model said {skill}")))),
        ("chosen", or_none(selection.chosen.clone())),
        ("called", or_none(turn.calls.iter().map(|call| format!("{} ({})", call.skill, call.status)).collect())),
        ("tokens", Some(Line::new(PLAIN, format!("{} in, {} out", turn.usage.input_tokens, turn.usage.output_tokens)))),
    ]);
    section(
        &mut lines,
        "Re-selected",
        selection.reselections.iter().map(|doubt| Line::new(PLAIN, &doubt.reason)).collect(),
    );
    lines
}

fn stage(stage: Stage) -> String {
    stage.to_string().replace('_', " ")
}

pub fn explanation(explanation: &Explanation) -> Line {
    let style = if explanation.stage == Stage::Ran { GOOD } else { CAUTION };
    Line::new(ACCENT, &explanation.skill)
        .and(style, format!(" {}: ", stage(explanation.stage)))
        .and(PLAIN, &explanation.reason)
}

pub fn correction(correction: &Correction) -> String {
    let skills = if correction.expect.is_empty() { "no skill".to_owned() } else { correction.expect.join(" and ") };
    format!(
        "\"{}\" needs {skills}. The router knows it now, and eval/corrections.jsonl has the case; commit that file.",
        prompt(&correction.prompt)
    )
}

fn prompt(text: &str) -> String {
    one_line(&shorten(text, PROMPT_CHARS))
}

pub fn eval(report: &Report) -> Vec<Line> {
    let about = [&report.mode]
        .into_iter()
        .chain(&report.model)
        .chain(&report.embedders)
        .cloned()
        .collect::<Vec<_>>()
        .join(" · ");
    let mut lines = vec![Line::new(DIM, about)];
    lines.extend(
        report.suites.iter().flat_map(|scored| suite(scored, report.mode != "examples" && report.written.is_empty())),
    );
    lines.push(Line::default());
    lines.extend(
        report
            .skipped
            .iter()
            .map(|skill| Line::new(DIM, format!("Skipped the examples of {skill}, which is not `readonly`."))),
    );
    lines.extend(report.written.iter().map(|file| Line::new(PLAIN, format!("Wrote {}", Paths::shown(file).display()))));
    let has_errors = report.suites.iter().any(|suite| suite.metrics.errors > 0);
    lines.push(match report.passed {
        true => Line::new(GOOD.bold(), "Passed."),
        false if has_errors => Line::new(BAD.bold(), "Failed: some cases could not be scored."),
        false if report.mode == "examples" => Line::new(BAD.bold(), "Failed."),
        false => Line::new(BAD.bold(), "Failed: a regression.")
            .and(PLAIN, " If the change is meant, run this again with --accept."),
    });
    lines
}

fn suite(suite: &SuiteReport, is_gated_by_baseline: bool) -> Vec<Line> {
    let metrics = &suite.metrics;
    let taught =
        if metrics.taught > 0 { format!("; {} taught, and so in no rate", metrics.taught) } else { String::new() };
    let counts = format!(
        "  {}: {} passed, {} missed, {}{taught}",
        count(metrics.cases, "case"),
        metrics.passed,
        metrics.misses,
        count(metrics.errors, "error")
    );
    let figure = |(name, value, note): (String, String, String)| {
        vec![Line::new(PLAIN, format!("  {name}")), Line::new(BOLD, format!("{value:>8}")), Line::new(DIM, note)]
    };
    let mut lines = vec![Line::default(), Line::new(ACCENT.bold(), &suite.name).and(PLAIN, counts)];
    lines.extend(align(suite.figures().into_iter().map(figure).collect(), None));

    let numbers = |name: &str, values: [usize; 3]| {
        let [a, b, c] = values.map(|value| Line::new(PLAIN, value.to_string()));
        [Line::new(ACCENT, name), a, b, c]
    };
    if !metrics.skills.is_empty() {
        let rows =
            metrics.skills.iter().take(ROWS_LISTED).map(|row| numbers(&row.skill, [row.cases, row.right, row.stolen]));
        let title = if metrics.skills.len() > ROWS_LISTED { "Worst skills" } else { "Skills" };
        section(&mut lines, title, table(["SKILL", "CASES", "RIGHT", "TOOK FROM OTHERS"], rows));
    }
    let confused = metrics
        .confused
        .iter()
        .take(ROWS_LISTED / 2)
        .map(|pair| Line::new(PLAIN, format!("{:3}  {} → {}", pair.cases, pair.expected, pair.chosen)));
    section(&mut lines, "Most confused", confused.collect());
    for (title, is_error) in [("Misses", false), ("Errors", true)] {
        let faults = suite.outcomes.iter().filter_map(|outcome| {
            Some((&outcome.prompt, if is_error { outcome.error.as_ref()? } else { outcome.miss.as_ref()? }))
        });
        section(
            &mut lines,
            title,
            listed(
                faults
                    .map(|(text, fault)| Line::new(PLAIN, prompt(text)).and(DIM, format!("  {}", one_line(fault))))
                    .collect(),
                ROWS_LISTED,
            ),
        );
    }
    match &suite.baseline {
        Some(comparison) => section(&mut lines, "Since the baseline", flips(comparison)),
        None if is_gated_by_baseline => lines.extend([
            Line::default(),
            Line::new(CAUTION, "This suite has no baseline, so no miss can fail it. --accept writes one."),
        ]),
        None => {}
    }
    lines
}

fn listed(mut lines: Vec<Line>, most: usize) -> Vec<Line> {
    let unlisted = lines.len().saturating_sub(most);
    lines.truncate(most);
    lines.extend((unlisted > 0).then(|| Line::new(DIM, format!("and {unlisted} more; --json has them all"))));
    lines
}

fn flips(comparison: &Comparison) -> Vec<Line> {
    let line = |style, verb, flip: &Flip| {
        Line::new(style, verb).and(PLAIN, prompt(&flip.prompt)).and(DIM, format!("  {}", one_line(&flip.now)))
    };
    let broke = comparison.broke.iter().map(|flip| line(BAD, "broke  ", flip));
    let mut lines =
        listed(broke.chain(comparison.fixed.iter().map(|flip| line(GOOD, "fixed  ", flip))).collect(), FLIPS_LISTED);
    let others =
        [(comparison.new_cases, "new"), (comparison.removed_cases, "removed"), (comparison.allowed, "may break")];
    let others: String =
        others.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!(", {number} {what}")).collect();
    lines.push(Line::new(DIM, format!("{} broke, {} fixed{others}", comparison.broke.len(), comparison.fixed.len())));
    lines
}

pub fn suggestion(suggestion: &Suggestion) -> Vec<Line> {
    let Suggestion { skill, held_out, passed_before, passed_after, .. } = suggestion;
    let mut lines = vec![Line::new(PLAIN, "A draft for ").and(ACCENT, skill)];
    section(&mut lines, "Description", suggestion.description.iter().map(|text| Line::new(PLAIN, text)).collect());
    section(&mut lines, "New examples", suggestion.examples.iter().map(|text| Line::new(PLAIN, text)).collect());
    let effect = match held_out {
        0 => vec![Line::new(CAUTION, "Unknown: eval/ has no unseen case that can be scored.")],
        _ => [Line::new(PLAIN, format!("{passed_before} of {held_out} pass now, and {passed_after} would."))]
            .into_iter()
            .chain(flips(&suggestion.effect))
            .collect(),
    };
    section(&mut lines, "Effect on held-out cases", effect);
    lines
}
