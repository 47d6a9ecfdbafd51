//! The words by which the router knows a skill.

use serde_json::Value;

use super::{clip, words};
use crate::skill::Skill;

/// How much of the parameters' text is embedded with the description.
const PARAMETER_WORDS: usize = 48;

pub struct Profile {
    /// The name in words, then the description.
    pub head: String,
    /// Parameters' names, descriptions and allowed values; then tags.
    pub details: String,
    pub examples: Vec<String>,
}

impl Profile {
    pub fn of(skill: &Skill) -> Self {
        let name = match &skill.title {
            Some(title) if skill.name.starts_with("skill-") => title.clone(),
            Some(title) => format!("{} ({title})", words::split_name(&skill.name)),
            None => words::split_name(&skill.name),
        };
        let mut details = Vec::new();
        add_parameters(skill.parameters.json(), &mut details);
        details.extend(skill.tags.iter().chain(&skill.category).cloned());
        let requests =
            skill.examples.iter().map(|example| clip(example.request.trim())).filter(|request| !request.is_empty());
        Self {
            head: format!("{name}: {}", clip(skill.description.trim())),
            details: details.join(" "),
            examples: requests.map(str::to_owned).collect(),
        }
    }

    /// What is embedded for the skill itself.
    pub fn summary(&self) -> String {
        let details = self.details.split_whitespace().take(PARAMETER_WORDS);
        [&*self.head].into_iter().chain(details).collect::<Vec<_>>().join(" ")
    }

    pub fn has_foreign_text(&self) -> bool {
        [&self.head].into_iter().chain(&self.examples).any(|text| words::is_foreign(text))
    }

    /// From 0 with no examples towards 1 with many.
    pub fn richness(&self) -> f32 {
        let examples = self.examples.len() as f32;
        examples / (examples + 4.0)
    }
}

fn add_parameters(schema: &Value, parts: &mut Vec<String>) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        parts.push(words::split_name(name));
        parts.extend(property["description"].as_str().map(str::to_owned));
        parts.extend(property["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned));
        add_parameters(property, parts);
        add_parameters(&property["items"], parts);
    }
}
