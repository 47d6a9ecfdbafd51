//! Has the model fill in one skill's arguments, and keeps those that the user gave.

use serde_json::{Value, json};

use super::Candidate;
use super::grounding::{Source, only_names};
use crate::agent::{Halt, Run};
use crate::model::ModelError;
use crate::protocol::text::{one_line, shorten};
use crate::protocol::{Message, Object};
use crate::router::words;
use crate::skill::Skill;
use crate::template::Prompt;

const WORKED_EXAMPLES: usize = 6;
const DESCRIPTION_CHARS: usize = 300;

#[derive(Default)]
pub struct Filled {
    pub arguments: Object,
    /// The required parameters that the user has not given.
    pub missing: Vec<String>,
    /// The request is the skill's name and little else, as in "save a note".
    pub was_only_named: bool,
}

impl Run<'_> {
    /// All but the last messages are the same for every request to a skill, so a model can keep them read.
    pub(super) async fn fill(&mut self, Candidate { at, earlier }: Candidate<'_>) -> Result<Filled, Halt> {
        let selector = self.agent.selector;
        let skill = &selector.version(at).skill;
        self.note_offer([at].into_iter(), selector.choices().saturating_sub(1));
        if skill.parameters.properties().next().is_none() {
            return Ok(Filled::default());
        }
        let schema = skill.parameters.closed();
        let values = json!({"name": skill.name, "description": brief(&skill.description), "parameters": parameters(skill, &schema)});

        let request = &self.turn.request;
        let mut messages = worked_examples(skill, request);
        let mut source = Source::of(request, skill);
        match earlier {
            Some(earlier) => earlier.add_to(&mut messages, &mut source, request, at),
            None => messages.push(Message::user(request)),
        }
        let reply = self.ask_briefly(Prompt::StagedArguments, values, messages, Some(&schema)).await?;
        if reply.cut_short {
            // It ran on with nothing to copy, so none of it is taken from the user.
            let missing = skill.parameters.properties().map(|(name, _)| name.to_owned()).collect();
            return Ok(Filled { missing, ..Filled::default() });
        }
        let written =
            reply.calls.into_iter().next().map_or_else(|| serde_json::from_str(&reply.text), |call| Ok(call.arguments));
        let unusable =
            |error| ModelError::Unusable(format!("the arguments for {} are not a JSON object: {error}", skill.name));
        let mut arguments: Object = written.map_err(unusable)?;

        source.keep_given(skill.parameters.json(), &mut arguments);
        let missing = skill.parameters.lacking_in(&arguments);
        Ok(Filled { arguments, missing, was_only_named: only_names(&self.turn.request, skill) })
    }
}

fn brief(description: &str) -> String {
    one_line(&shorten(description, DESCRIPTION_CHARS))
}

fn parameters(skill: &Skill, schema: &Value) -> Vec<Value> {
    let describe = |(name, property): (&String, &Value)| {
        json!({
            "name": name,
            "type": property["type"].as_str().unwrap_or("value"),
            "required": skill.parameters.requires(name),
            "description": property["description"].as_str().map(brief),
            "choices": property.get("enum").map(spaced),
        })
    };
    schema["properties"].as_object().into_iter().flatten().map(describe).collect()
}

/// Those in another script come only with a request in one: they are slow to read, and get copied.
fn worked_examples(skill: &Skill, request: &str) -> Vec<Message> {
    let suits = |text: &str| !text.is_empty() && (!words::is_foreign(text) || words::is_foreign(request));
    let examples = skill.examples.iter().filter(|example| suits(&example.request));
    let mut worked: Vec<_> = examples.filter_map(|example| Some((&example.request, example.input.as_ref()?))).collect();
    worked.sort_by_key(|(text, _)| words::is_foreign(text) != words::is_foreign(request));
    worked.truncate(WORKED_EXAMPLES);
    worked.sort_by_key(|(text, _)| words::is_foreign(text));
    worked
        .into_iter()
        .flat_map(|(text, input)| [Message::user(text), Message::assistant(spaced(&json!(input)))])
        .collect()
}

/// JSON with a space after each colon and comma, as models have mostly seen it.
pub fn spaced(value: &Value) -> String {
    let join = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::Array(items) => format!("[{}]", join(items.iter().map(spaced).collect())),
        Value::Object(fields) => {
            format!(
                "{{{}}}",
                join(fields.iter().map(|(key, field)| format!("{}: {}", json!(key), spaced(field))).collect())
            )
        }
        other => other.to_string(),
    }
}
