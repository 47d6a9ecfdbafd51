//! Ranks skills against a request, with no chat model. An index is derived from one list of skills
//! and never changes.

mod bm25;
mod words;

use bm25::Bm25;

use crate::skill::Skill;

pub struct Router {
    index: Bm25,
}

impl Router {
    pub fn new<'a>(skills: impl Iterator<Item = &'a Skill>) -> Self {
        Self { index: Bm25::new(skills.map(|skill| words::terms(&searchable_text(skill)))) }
    }

    /// The skills that share a word with `request`, by position and score, best first.
    pub fn rank(&self, request: &str) -> Vec<(usize, f32)> {
        let scores = self.index.scores(&words::terms(request));
        let mut ranked: Vec<(usize, f32)> = scores.into_iter().enumerate().filter(|&(_, score)| score > 0.0).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }
}

/// The name and description count twice.
fn searchable_text(skill: &Skill) -> String {
    let head = format!(
        "{} {} {}",
        words::split_name(&skill.name),
        skill.title.as_deref().unwrap_or_default(),
        skill.description
    );
    let mut parts = vec![head.clone(), head];
    parts.extend(skill.tags.iter().cloned());
    parts.extend(skill.examples.iter().map(|example| example.request.clone()));
    for (name, property) in skill.parameters.properties() {
        parts.extend([words::split_name(name), property["description"].as_str().unwrap_or_default().to_owned()]);
    }
    parts.join("\n")
}
