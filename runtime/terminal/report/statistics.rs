//! How the skills are doing.

use super::{cell, local_time, section, table};
use crate::app::actor::{
    CommonValues, Figures, Light, Overview, Point, Series, SkillStatistics, Spending, Spent, Standing,
};
use crate::protocol::text::count;
use crate::terminal::{ACCENT, BAD, CAUTION, DIM, GOOD, Line, PLAIN, duration};

fn figures(figures: &Figures) -> [Line; 5] {
    let or_none = |text: Option<String>| Line::new(PLAIN, text.as_deref().unwrap_or("-"));
    let [mean, p50, p95] = [figures.mean_ms, figures.p50_ms, figures.p95_ms].map(|time| or_none(time.map(duration)));
    [Line::new(PLAIN, figures.calls.to_string()), or_none(figures.success_rate.map(percent)), mean, p50, p95]
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn standings<'a>(standings: impl Iterator<Item = &'a Standing>) -> Vec<Line> {
    let row = |standing: &Standing| {
        let [calls, success, mean, p50, p95] = figures(&standing.figures);
        let health = standing.health.as_ref().map_or_else(
            || Line::new(PLAIN, "-"),
            |health| {
                let style = match health.light {
                    Light::Green => GOOD,
                    Light::Amber => CAUTION,
                    Light::Red => BAD,
                };
                Line::new(style, health.score.to_string())
            },
        );
        let name = Line::new(ACCENT, &standing.skill)
            .and(DIM, standing.version.map(|number| format!("@{number}")).unwrap_or_default());
        let last =
            standing.last.as_ref().map(|last| format!("{}, {}", last.status, local_time(last.at))).unwrap_or_default();
        [name, calls, Line::new(PLAIN, percent(standing.share)), success, mean, p50, p95, health, Line::new(DIM, last)]
    };
    table(["SKILL", "CALLS", "SHARE", "SUCCESS", "MEAN", "P50", "P95", "HEALTH", "LAST"], standings.map(row))
}

fn points(points: &[Point]) -> Vec<Line> {
    let row = |point: &Point| {
        let [calls, success, mean, p50, p95] = figures(&point.figures);
        [Line::new(DIM, local_time(point.start)), calls, success, mean, p50, p95]
    };
    table(["FROM", "CALLS", "SUCCESS", "MEAN", "P50", "P95"], points.iter().map(row))
}

pub fn overview(overview: &Overview) -> Vec<Line> {
    let Figures { calls, refused, .. } = overview.figures;
    let title =
        format!("{} since {}, and {refused} refused", count(calls as usize, "call"), local_time(overview.since));
    [Line::new(DIM, title)].into_iter().chain(standings(overview.skills.iter())).collect()
}

pub fn of_skill(statistics: &SkillStatistics) -> Vec<Line> {
    let mut lines = vec![Line::new(DIM, format!("Since {}", local_time(statistics.since)))];
    lines.extend(standings([&statistics.standing].into_iter().chain(&statistics.versions)));
    section(&mut lines, "The last seven days", points(&statistics.standing.trend));
    lines
}

pub fn series(series: &Series) -> Vec<Line> {
    points(&series.points)
}

pub fn spending(spending: &Spending) -> Vec<Line> {
    let mut lines = vec![Line::new(DIM, format!("Since {}", local_time(spending.since)))];
    for (title, spent, unnamed) in
        [("AGENT", &spending.agents, "(none)"), ("SKILL", &spending.skills, "(chat)"), ("MODEL", &spending.models, "")]
    {
        let row = |Spent { name, usage }: &Spent| {
            let cost = usage.cost.map_or_else(|| "-".into(), |cost| format!("{cost:.4}"));
            let [input, output, cost] = [usage.input_tokens.to_string(), usage.output_tokens.to_string(), cost]
                .map(|text| Line::new(PLAIN, text));
            [Line::new(ACCENT, name.as_deref().unwrap_or(unnamed)), input, output, cost]
        };
        lines.push(Line::default());
        lines.extend(table([title, "TOKENS IN", "TOKENS OUT", "COST"], spent.iter().map(row)));
    }
    lines
}

pub fn values(common: &CommonValues) -> Vec<Line> {
    table(
        ["CALLS", "VALUE"],
        common.values.iter().map(|it| [Line::new(PLAIN, it.calls.to_string()), cell(&it.value.to_string())]),
    )
}
