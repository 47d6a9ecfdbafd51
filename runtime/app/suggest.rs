//! Has a model draft examples or a description, and scores the draft before anything is written.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::{Error, EvalOptions, Runtime};
use crate::agent::Selector;
use crate::config::Paths;
use crate::eval::baseline::Comparison;
use crate::eval::{Outcome, lessons};
use crate::model::ChatRequest;
use crate::protocol::Message;
use crate::protocol::text::one_line;
use crate::registry::Version;
use crate::router::words::fingerprint;
use crate::skill::folder::read_document;
use crate::skill::{Skill, edit};
use crate::template::Prompt;

const EXAMPLES_DRAFTED: usize = 8;
const RIVALS_SHOWN: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Draft {
    Examples,
    Description,
}

#[derive(Debug, Serialize)]
pub struct Suggestion {
    pub skill: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub examples: Vec<String>,
    /// The cases of the project's suites, none of which the model or the router has seen.
    pub held_out: usize,
    pub passed_before: usize,
    pub passed_after: usize,
    pub effect: Comparison,
    #[serde(skip)]
    edit: Edit,
}

#[derive(Debug)]
struct Edit {
    path: PathBuf,
    before: String,
    after: String,
}

impl Runtime {
    /// Writes nothing; see [`Runtime::apply`].
    pub async fn suggest(&self, name: &str, draft: Draft, model_alias: &str) -> Result<Suggestion, Error> {
        let version = self.skill(name)?;
        let (name, path) = (&version.skill.name, self.editable_path(&version)?);
        let in_file = |cause| Error::file(Paths::shown(&path), cause);
        let before = read_document(&path).map_err(in_file)?;
        let (catalog, taught) = (self.committed_catalog(), lessons::load(&self.config().paths.eval)?);
        let mut suites = self.suites(&EvalOptions::default(), &catalog)?;
        suites.retain(|suite| suite.catalog.is_none());

        let drafted = self
            .draft(&version, draft, model_alias, &Selector::new(&catalog, &taught, self.0.embedders.clone()))
            .await?;
        let description = drafted["description"]
            .as_str()
            .map(one_line)
            .filter(|text| draft == Draft::Description && !text.is_empty());
        // A draft that happens to be a case would turn that case from held out to taught.
        let known = version
            .skill
            .examples
            .iter()
            .map(|example| &example.request)
            .chain(suites.iter().flat_map(|suite| &suite.cases).map(|case| &case.prompt));
        let mut known: std::collections::HashSet<String> = known.map(|text| fingerprint(text)).collect();
        let listed = drafted["examples"].as_array().into_iter().flatten().filter_map(Value::as_str).map(one_line);
        let examples: Vec<String> = listed
            .filter(|text| draft == Draft::Examples && !text.is_empty() && known.insert(fingerprint(text)))
            .take(EXAMPLES_DRAFTED)
            .collect();
        let after = match &description {
            Some(description) => edit::with_description(&before, description),
            None if examples.is_empty() => {
                return Err(Error::Failed("the model drafted nothing new; try again, or try another model".into()));
            }
            None => edit::with_examples(&before, &examples),
        };
        let after = after.map_err(in_file)?;

        let (edited, _) =
            Skill::parse(&after, name, version.skill.files.clone()).map_err(|fault| in_file(fault.message))?;
        let scored = self.effect_of(Version::new(edited, 0, String::new(), None, None), Outcome::is_unseen).await?;
        Ok(Suggestion {
            skill: name.clone(),
            held_out: scored.cases,
            passed_before: scored.passed_before,
            passed_after: scored.passed_after,
            effect: scored.effect,
            edit: Edit { path: path.clone(), before, after },
            description,
            examples,
        })
    }

    /// Writes a suggestion to its SKILL.md, unless the file has changed since.
    pub async fn apply(&self, suggestion: &Suggestion) -> Result<(), Error> {
        let Edit { path, before, after } = &suggestion.edit;
        let in_file = |cause: String| Error::file(Paths::shown(path), cause);
        if read_document(path).map_err(in_file)? != *before {
            return Err(in_file("it has changed since the draft was made, so nothing was written".into()));
        }
        edit::replace_file(path, after).map_err(|error| in_file(error.to_string()))?;
        self.refresh().await.map(drop)
    }

    async fn draft(
        &self,
        version: &Arc<Version>,
        draft: Draft,
        model_alias: &str,
        selector: &Selector,
    ) -> Result<Value, Error> {
        let (skill, model) = (&version.skill, self.model(model_alias)?);
        let describe = |skill: &Skill| json!({"name": skill.name, "description": one_line(&skill.description)});
        let ranking = selector.router.rank(&skill.description).await;
        let rivals =
            ranking.order.iter().map(|&(at, _)| &selector.version(at).skill).filter(|other| other.name != skill.name);
        let mut tool = describe(skill);
        tool["parameters"] = skill.parameters.for_model();
        let values = json!({
            "tool": tool.to_string(),
            "examples": skill.examples.iter().map(|example| &example.request).filter(|request| !request.is_empty()).collect::<Vec<_>>(),
            "rivals": rivals.take(RIVALS_SHOWN).map(describe).collect::<Vec<_>>(),
            "wants_description": draft == Draft::Description,
            "count": EXAMPLES_DRAFTED,
        });
        let failed = |error: &dyn std::fmt::Display| Error::Failed(error.to_string());
        let message = Message::user(self.0.prompts.render(Prompt::Suggest, values).map_err(|error| failed(&error))?);
        let request =
            ChatRequest { system: "", messages: &[&message], tools: &[], schema: None, settings: Default::default() };
        let reply = model.complete(request, &mut |_| {}).await.map_err(|error| failed(&error))?;
        // Models like to put a fence or a sentence around JSON.
        let json_from =
            |(at, _)| serde_json::Deserializer::from_str(&reply.text[at..]).into_iter::<Value>().next()?.ok();
        match reply.text.match_indices(['{', '[']).find_map(json_from) {
            Some(list @ Value::Array(_)) => Ok(json!({ "examples": list })),
            Some(object) => Ok(object),
            None => Err(Error::Failed("the model's draft is not JSON; try again, or try another model".into())),
        }
    }
}
