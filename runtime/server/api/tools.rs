//! The skills that a key may call, in the forms that agents take them.

use std::sync::Arc;

use poem::Request;
use poem_openapi::OpenApi;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Tag;
use crate::protocol::text::{one_line, shorten};
use crate::protocol::{Envelope, ErrorCode, Object, SideEffect, one_or_many};
use crate::registry::Version;
use crate::server::extract::{Auth, JSON, Search};
use crate::server::fault::{Failure, Fault};
use crate::server::reply::{Handled, Reply, Text};
use crate::server::spec::COMPONENTS;
use crate::server::{guard, spec};
use crate::skill::{MAX_DESCRIPTION_CHARS, Skill};

const SHORTLIST: usize = 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wanted {
    /// A user's request. The router's best skills for it come first, and the rest are left out.
    query: Option<String>,
    /// By default 10 with a `query`, and all without. Pinned skills are added.
    #[schemars(range(min = 1, max = u32::MAX))]
    limit: Option<u32>,
    /// Only the skills of this one of `[agents]`.
    agent: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Tool {
    /// Always `function`.
    r#type: &'static str,
    function: Function,
}

#[derive(Serialize, JsonSchema)]
struct Function {
    /// Send it as `skill_id`.
    name: String,
    description: String,
    parameters: Value,
}

/// An OpenAPI 3.1 document.
#[derive(Serialize, JsonSchema)]
struct OpenApiDocument(Value);

pub struct Api;

#[OpenApi(prefix_path = "/api", tag = "Tag::Agents")]
impl Api {
    /// The skills as an OpenAI `tools` array
    ///
    /// Those that are active and ready, and that this key may call.
    #[oai(path = "/tools", method = "get", operation_id = "list_tools")]
    async fn list(&self, auth: Auth, Search(wanted): Search<Wanted>) -> Handled<Reply<Vec<Tool>>> {
        let tool = |version: &Arc<Version>| {
            let skill = &version.skill;
            Tool {
                r#type: "function",
                function: Function {
                    name: skill.name.clone(),
                    description: description(skill),
                    parameters: skill.parameters.for_model(),
                },
            }
        };
        Ok(Reply(offered(&auth, wanted).await?.iter().map(tool).collect()))
    }

    /// The same skills, a line each, for a prompt
    #[oai(path = "/tools/prompt", method = "get", operation_id = "list_tools_for_prompt")]
    async fn prompt(&self, auth: Auth, Search(wanted): Search<Wanted>) -> Handled<Text> {
        Ok(Text(offered(&auth, wanted).await?.iter().map(|version| line(&version.skill)).collect()))
    }

    /// The same skills as an OpenAPI document, each a typed operation
    #[oai(path = "/tools/openapi.json", method = "get", operation_id = "describe_tools")]
    async fn openapi(
        &self,
        auth: Auth,
        Search(wanted): Search<Wanted>,
        request: &Request,
    ) -> Handled<Reply<OpenApiDocument>> {
        let scheme = request.header("x-forwarded-proto").filter(|scheme| *scheme == "https").unwrap_or("http");
        Ok(Reply(OpenApiDocument(document(
            &offered(&auth, wanted).await?,
            &format!("{scheme}://{}", guard::host_of(request)),
        ))))
    }
}

async fn offered(auth: &Auth, Wanted { query, limit, agent }: Wanted) -> Handled<Vec<Arc<Version>>> {
    if limit == Some(0) {
        return Err(Fault::new(ErrorCode::InvalidRequest, "`limit` must be at least 1").at("limit"));
    }
    let query = query.as_deref().filter(|query| !query.trim().is_empty());
    let limit = limit.map(|limit| limit as usize).unwrap_or(if query.is_some() { SHORTLIST } else { usize::MAX });
    Ok(auth.chat(agent.as_deref())?.tools(query, limit).await?)
}

fn description(skill: &Skill) -> String {
    shorten(skill.description.trim(), MAX_DESCRIPTION_CHARS).into_owned()
}

/// `- add(a: integer, b?: integer): Add two numbers.`
fn line(skill: &Skill) -> String {
    let parameter = |(name, schema): (&str, &Value)| {
        let kinds: Vec<String> = match schema["enum"].as_array() {
            Some(choices) => choices.iter().map(Value::to_string).collect(),
            None => one_or_many(&schema["type"]).iter().map(|kind| kind.as_str().unwrap_or("any").to_owned()).collect(),
        };
        format!("{name}{}: {}", if skill.parameters.requires(name) { "" } else { "?" }, kinds.join("|"))
    };
    let parameters: Vec<String> = skill.parameters.properties().map(parameter).collect();
    one_line(&format!("- {}({}): {}", skill.name, parameters.join(", "), description(skill))) + "\n"
}

fn document(versions: &[Arc<Version>], server: &str) -> Value {
    let mut generator = spec::settings().for_serialize().into_generator();
    let (envelope, failure) = (generator.subschema_for::<Envelope>(), generator.subschema_for::<Failure<'_>>());
    let (mut schemas, mut paths) = (generator.take_definitions(true), Object::new());
    for skill in versions.iter().map(|version| &version.skill) {
        let mut reference = |part: &str, schema: &crate::skill::Schema| {
            let place = format!("{COMPONENTS}{}.{part}", skill.name);
            schemas.insert(format!("{}.{part}", skill.name), schema.placed_at(&place));
            json!({ "$ref": place })
        };
        let parameters = reference("parameters", &skill.parameters);
        let typed = |output| json!({"allOf": [envelope, {"properties": {"data": reference("output", output)}}]});
        let result = skill.output.as_ref().map_or_else(|| json!(envelope), typed);
        let reply = |description: &str, schema: Value| json!({"description": description, "content": {JSON: {"schema": schema}}});
        let operation = json!({
            "operationId": skill.name,
            "summary": skill.title.as_ref().unwrap_or(&skill.name),
            "description": description(skill),
            "x-openai-isConsequential": skill.side_effect() > SideEffect::Readonly,
            "requestBody": {"required": true, "content": {JSON: {"schema": parameters}}},
            "responses": {
                "200": reply("The result is in `data`.", result),
                "202": reply("It has not ended yet.", json!(envelope)),
                "default": reply("It failed, or was refused.", json!(failure)),
            },
        });
        paths.insert(format!("/api/skills/{}/invoke", skill.name), json!({ "post": operation }));
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Skills", "version": env!("CARGO_PKG_VERSION")},
        "servers": [{"url": server}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    })
}
