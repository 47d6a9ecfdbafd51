//! A prompt skill: one request to a model, and a second if a structured reply does not fit.

use serde_json::{Value, json};

use super::capture::capped;
use super::{Failure, Output, Trace, scope_of, template_failed};
use crate::model::{ChatModel, ChatRequest, ModelError, Models, Reply, Settings};
use crate::protocol::text::{estimate_tokens, prefix_within_tokens};
use crate::protocol::{ErrorCode, Message};
use crate::skill::{Prompt, Schema, Skill};
use crate::template::{self, Prompts};

/// Left free for the reply when neither the skill nor the model says.
const USUAL_REPLY_TOKENS: usize = 1024;
/// For what a chat template puts around the messages.
const WRAPPING_TOKENS: usize = 64;

pub async fn run(
    models: &Models,
    prompts: &Prompts,
    skill: &Skill,
    declared: &Prompt,
    params: &Value,
    trace: &mut Trace,
) -> Result<Output, Failure> {
    let failed = |error: ModelError| {
        let message = format!("`{}` got no usable reply: {error}", skill.name);
        Failure::new(ErrorCode::ModelError, message)
    };
    let model = models.get(&declared.model).map_err(failed)?;
    let settings = Settings { temperature: declared.temperature, max_tokens: declared.max_tokens };
    let schema = skill.output.as_ref().filter(|output| output.has_shape());
    let structure = schema.filter(|schema| schema.json()["type"] != "string");
    let about_structure = |fault: Option<&str>| match structure {
        Some(schema) => prompts
            .render(template::Prompt::Structured, json!({"schema": schema.for_model().to_string(), "fault": fault})),
        None => Ok(String::new()),
    };
    let format = about_structure(None).map_err(|error| failed(error.into()))?;
    let (system, request, input_was_cut) = render(skill, declared, params, &*model, &format)?;

    let messages = vec![Message::user(request)];
    let mut exchange = Exchange { model: &*model, system, messages, settings, schema: structure.map(Schema::closed) };
    let reply = exchange.ask(trace).await.map_err(failed)?;
    let Some(structure) = structure else {
        let mut result = json!({"text": reply.text.trim(), "usage": reply.usage});
        for (flag, _) in [("cut_short", reply.cut_short), ("input_cut", input_was_cut)].into_iter().filter(|it| it.1) {
            result[flag] = true.into();
        }
        return Ok(capped(if schema.is_some() { result["text"].take() } else { result }));
    };
    let fault = match read_structured(&reply, structure) {
        Ok(result) => return Ok(capped(result)),
        Err(fault) if reply.cut_short => fault,
        Err(fault) => {
            let correction = about_structure(Some(&fault)).map_err(|error| failed(error.into()))?;
            exchange.messages.extend([Message::assistant(reply.text), Message::user(correction)]);
            match read_structured(&exchange.ask(trace).await.map_err(failed)?, structure) {
                Ok(result) => return Ok(capped(result)),
                Err(fault) => fault,
            }
        }
    };
    Err(Failure::new(
        ErrorCode::InvalidOutput,
        format!("the model's reply to `{}` does not fit `output`: {fault}", skill.name),
    ))
}

/// The system prompt, the request, and whether the `fit` parameter lost its end.
fn render(
    skill: &Skill,
    declared: &Prompt,
    params: &Value,
    model: &dyn ChatModel,
    format: &str,
) -> Result<(String, String, bool), Failure> {
    let with = |params: &Value| {
        let scope = scope_of(skill, params);
        let system = declared.system.as_ref().map_or(Ok(String::new()), |system| system.render(&scope));
        let texts = system.and_then(|system| {
            Ok((format!("{system}\n\n{format}").trim().to_owned(), declared.template.render(&scope)?))
        });
        texts.map_err(|fault| template_failed(skill, format!("the prompt: {fault}")))
    };
    let (system, request) = with(params)?;
    let profile = model.profile();
    let reply_tokens = declared.max_tokens.or(profile.reply_tokens).unwrap_or(USUAL_REPLY_TOKENS);
    let needed = estimate_tokens(&system) + estimate_tokens(&request) + reply_tokens + WRAPPING_TOKENS;
    let excess = needed.saturating_sub(profile.context_tokens());
    let cuttable = declared.fit.as_ref().and_then(|name| Some((name, params[name].as_str()?)));
    let Some((name, text)) = cuttable.filter(|(_, text)| (1..estimate_tokens(text)).contains(&excess)) else {
        return Ok((system, request, false));
    };
    let mut params = params.clone();
    params[name] = prefix_within_tokens(text, estimate_tokens(text) - excess).into();
    Ok(with(&params).map(|(system, request)| (system, request, true))?)
}

struct Exchange<'a> {
    model: &'a dyn ChatModel,
    system: String,
    messages: Vec<Message>,
    settings: Settings,
    schema: Option<Value>,
}

impl Exchange<'_> {
    async fn ask(&mut self, trace: &mut Trace) -> Result<Reply, ModelError> {
        trace.model = Some(self.model.profile().name.clone());
        loop {
            let (system, messages) = (&self.system, &Vec::from_iter(&self.messages));
            let request =
                ChatRequest { system, messages, tools: &[], schema: self.schema.as_ref(), settings: self.settings };
            match self.model.complete(request, &mut |_| {}).await {
                // Not every server can decode under a schema, and the prompt has it too.
                Err(ModelError::Status { status, .. })
                    if matches!(status.as_u16(), 400 | 422) && self.schema.is_some() =>
                {
                    self.schema = None;
                }
                result => return result.inspect(|reply| *trace.usage.get_or_insert_default() += reply.usage),
            }
        }
    }
}

fn read_structured(reply: &Reply, schema: &Schema) -> Result<Value, String> {
    if reply.cut_short {
        return Err("it reached the limit of tokens; raise `prompt.max_tokens`".into());
    }
    let fenced = || reply.text.split("```").nth(1).map(|block| block.trim_start_matches("json"));
    let parsed = serde_json::from_str(&reply.text).or_else(|error| fenced().map_or(Err(error), serde_json::from_str));
    let value = parsed.map_err(|error| format!("it is not JSON ({error})"))?;
    schema.validate(&value).map(|()| value)
}
