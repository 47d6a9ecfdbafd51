//! Gives each key of a document its meaning. A key that only describes the skill is read leniently;
//! one that governs it is either understood or refuses the file.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use serde_json::Value;

use super::document::{Document, Field, flag, known_keys, words};
use super::{
    Example, Http, Limits, MAX_DESCRIPTION_CHARS, Prompt, Remark, Run, Schema, Skill, Surroundings, Workflow, script,
    surroundings,
};
use crate::config::{self, Config, Environment};
use crate::protocol::text::closest;
use crate::protocol::{Object, SideEffect, SkillKind, one_or_many};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
pub const MAX_RETRIES: u32 = 10;
const MAX_NAME_CHARS: usize = 64;

pub fn is_valid_name(name: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

pub fn skill(document: Document, folder: &str, files: Vec<String>) -> Result<(Skill, Vec<Remark>), Remark> {
    let lines = document.fields.iter().map(|field| (field.key.clone(), field.line())).collect();
    let mut keys = Keys { fields: document.fields, remarks: document.remarks };

    let description = keys.description()?;
    let (name, written_name) = keys.name(folder);
    let parameters = keys.governing("parameters", Schema::of_parameters)?;
    let (run, mut surroundings) = keys.run(&name, parameters.as_ref(), &files, &document.body)?;
    // Other tools' instruction skills use this word for notes of their own.
    if matches!(run, Run::Function(_) | Run::Command(_)) {
        let read =
            |value| surroundings::dependencies(&value).ok_or_else(|| format!("must be {}", surroundings::DEPENDENCIES));
        surroundings.dependencies.extend(keys.governing("dependencies", read)?.unwrap_or_default());
        keys.refuse_misplaced()?;
    }
    let secrets = keys.governing("secrets", secrets)?.unwrap_or_default();
    let skill = Skill {
        title: keys.text("title").or(written_name),
        tags: keys.descriptive("tags", |value| words(value).ok_or("must be a list of words")),
        category: keys.text("category"),
        owner: keys.text("owner"),
        label: keys.text("version"),
        parameters: parameters.unwrap_or_default(),
        output: keys.governing("output", Schema::of_output)?,
        declared_side_effect: keys.governing("side_effect", side_effect)?,
        examples: keys.descriptive("examples", examples),
        limits: keys.limits()?,
        optional_secrets: secrets.iter().filter_map(|name| name.strip_suffix('?')).map(str::to_owned).collect(),
        secrets: secrets.iter().map(|name| name.trim_end_matches('?').to_owned()).collect(),
        setup: keys.text("setup"),
        mock: keys.take("mock").map(|field| field.value),
        enabled: keys.governing("enabled", yes_or_no)?.unwrap_or(true),
        // Other tools write the reason here.
        deprecated: keys.take("deprecated").is_some_and(|field| flag(&field.value).unwrap_or(true)),
        background: run != Run::Instructions && keys.governing("background", yes_or_no)?.unwrap_or(false),
        pinned: keys.governing("pinned", yes_or_no)?.unwrap_or(false),
        manual: keys.governing("manual", yes_or_no)?.unwrap_or(false),
        other_keys: keys.others()?,
        body: document.body,
        name,
        description,
        run,
        surroundings,
        files,
        lines,
    };
    Ok((skill, keys.remarks))
}

/// The keys that have not been read yet.
struct Keys {
    fields: Vec<Field>,
    remarks: Vec<Remark>,
}

impl Keys {
    /// A key with no value counts as absent.
    fn take(&mut self, key: &str) -> Option<Field> {
        let at = self.fields.iter().position(|field| field.key == key)?;
        Some(self.fields.remove(at)).filter(|field| !field.value.is_null())
    }

    fn text(&mut self, key: &str) -> Option<String> {
        self.take(key).map(text_of).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    fn governing<T>(&mut self, key: &str, read: impl Fn(Value) -> Result<T, String>) -> Result<Option<T>, Remark> {
        let Some(field) = self.take(key) else { return Ok(None) };
        let line = field.line();
        read(field.value).map(Some).map_err(|fault| Remark::error(line, format!("`{key}` {fault}")))
    }

    fn descriptive<T: Default>(&mut self, key: &str, read: impl Fn(&Value) -> Result<T, &'static str>) -> T {
        let Some(field) = self.take(key) else { return T::default() };
        read(&field.value).unwrap_or_else(|fault| {
            self.remarks.push(Remark::warning(field.line(), format!("`{key}` {fault}, so it is left out")));
            T::default()
        })
    }

    fn description(&mut self) -> Result<String, Remark> {
        let slip = closest("description", self.fields.iter().map(|field| &*field.key)).map(str::to_owned);
        let line = self.fields.iter().find(|field| Some(&field.key) == slip.as_ref()).map_or(1, Field::line);
        let field = self.take("description");
        let cut_by_comment = field.as_ref().is_some_and(|field| {
            let rest = field.value.as_str().and_then(|text| field.typed.strip_prefix(text));
            rest.is_some_and(|rest| rest.starts_with(" #") && !rest.starts_with(" # "))
        });
        let Some(description) = field.map(text_of).filter(|text| !text.trim().is_empty()) else {
            let hint = slip.filter(|key| key != "description").map(|key| format!(" (there is a `{key}`)"));
            let message =
                format!("no `description`{}; add a line saying when to use this skill", hint.unwrap_or_default());
            return Err(Remark::error(line, message));
        };
        if cut_by_comment {
            self.remarks.push(Remark::warning(
                line,
                "YAML ends `description` at ` #`; put the text in quotes to keep the rest",
            ));
        }
        let length = description.trim().chars().count();
        if length > MAX_DESCRIPTION_CHARS {
            let message =
                format!("`description` has {length} characters, and a model sees the first {MAX_DESCRIPTION_CHARS}");
            self.remarks.push(Remark::warning(line, message));
        }
        Ok(description)
    }

    /// The id, and the name as written if that could not be the id.
    fn name(&mut self, folder: &str) -> (String, Option<String>) {
        let line = self.fields.iter().find(|field| field.key == "name").map_or(1, Field::line);
        let written = self.text("name").unwrap_or_else(|| {
            self.remarks.push(Remark::note(1, "no `name`, so the folder's is used"));
            folder.to_owned()
        });
        if is_valid_name(&written) {
            return (written, None);
        }
        let id = derive_id(&written, folder);
        let message =
            format!("`{written}` is the title, and the id is `{id}`: an id is 1 to 64 of A-Z, a-z, 0-9, _ and -");
        self.remarks.push(Remark::note(line, message));
        (id, Some(written))
    }

    fn limits(&mut self) -> Result<Limits, Remark> {
        let timeout = |value| {
            number(&value).and_then(config::seconds).ok_or_else(|| "must be a number of seconds above 0".into())
        };
        let retries = |value| {
            whole(&value)
                .filter(|&n| n <= MAX_RETRIES)
                .ok_or_else(|| format!("must be a whole number up to {MAX_RETRIES}"))
        };
        let positive =
            |value| whole(&value).and_then(NonZeroU32::new).ok_or_else(|| "must be a whole number above 0".into());
        Ok(Limits {
            timeout: self.governing("timeout", timeout)?.unwrap_or(DEFAULT_TIMEOUT),
            retries: self.governing("retries", retries)?.unwrap_or(0),
            rate_limit: self.governing("rate_limit", positive)?,
            concurrency: self.governing("concurrency", positive)?.and_then(|n| NonZeroUsize::try_from(n).ok()),
        })
    }

    fn run(
        &mut self,
        name: &str,
        parameters: Option<&Schema>,
        files: &[String],
        body: &str,
    ) -> Result<(Run, Surroundings), Remark> {
        use SkillKind::{Http as Request, Mcp, Prompt as Ask, Script, Workflow as Steps};
        let by_convention = script::by_convention(name, parameters.is_some(), files);
        let mut declared = Vec::new();
        for kind in [Script, Request, Ask, Steps, Mcp] {
            // Other tools use these words for lists and notes of their own.
            let says_how_to_run = |field: &Field| match (kind, &field.value) {
                _ if field.key != kind.to_string() => false,
                (Script, value) => !value.is_null(),
                (Request, Value::String(url)) => url.contains("://"),
                (Ask, Value::String(_) | Value::Null) => matches!(by_convention, Run::NoCode(_)),
                (Steps, Value::Array(steps)) => {
                    steps.iter().any(|step| ["skill", "value", "return"].iter().any(|key| step.get(key).is_some()))
                }
                (_, value) => value.is_object(),
            };
            declared.extend(self.fields.iter().position(says_how_to_run).map(|at| (kind, self.fields.remove(at))));
        }
        if let [(first, _), (second, field), ..] = &declared[..] {
            return Err(Remark::error(
                field.line(),
                format!("`{first}` and `{second}` both say how the skill runs; keep one"),
            ));
        }
        let Some((kind, field)) = declared.pop() else { return Ok((by_convention, Surroundings::default())) };
        let line = field.line();
        let fault = |message| Remark::error(line, message);
        let run = match kind {
            Script => return script::declared(field.value, name, parameters.is_some(), files).map_err(fault),
            Request => Run::Http(Http::parse(field.value).map_err(fault)?.into()),
            Ask => Run::Prompt(Prompt::parse(field.value, body, parameters).map_err(fault)?.into()),
            Steps => Run::Workflow(Workflow::parse(field.value).map_err(fault)?.into()),
            kind => Run::Unsupported(kind),
        };
        Ok((run, Surroundings::default()))
    }

    /// Ignoring a `network: false` at the top would let the script do more than its author allowed.
    fn refuse_misplaced(&self) -> Result<(), Remark> {
        match self.fields.iter().find(|field| field.key == "network" && flag(&field.value) == Some(false)) {
            Some(field) => {
                Err(Remark::error(field.line(), "`network` belongs under `script`: write `script: {network: false}`"))
            }
            None => Ok(()),
        }
    }

    fn others(&mut self) -> Result<Object, Remark> {
        for field in &self.fields {
            let Some(known) =
                closest(&field.key, known_keys()).filter(|&known| known != field.key && known != "script")
            else {
                continue;
            };
            let message = format!("`{}` is not a key that Skilldeck reads; did you mean `{known}`?", field.key);
            // Ignoring a slip for one of these would let the skill do more than its author allowed.
            if matches!(known, "side_effect" | "enabled") {
                return Err(Remark::error(field.line(), message));
            }
            self.remarks.push(Remark::warning(field.line(), message));
        }
        Ok(self.fields.drain(..).map(|field| (field.key, field.value)).collect())
    }
}

fn text_of(field: Field) -> String {
    match field.value {
        Value::String(text) => text,
        _ => field.typed.split(" #").next().unwrap_or_default().to_owned(),
    }
}

/// A name in another script has no faithful slug, so it takes the folder's name or a short hash.
fn derive_id(written: &str, folder: &str) -> String {
    let lowercase = written.to_ascii_lowercase();
    let parts: Vec<&str> = lowercase
        .split(|next: char| !next.is_ascii_alphanumeric() && next != '_')
        .filter(|part| !part.is_empty())
        .collect();
    let slug = parts.join("-");
    if written.is_ascii() && is_valid_name(&slug) {
        return slug;
    }
    if is_valid_name(folder) {
        return folder.to_owned();
    }
    let stem = if slug.is_empty() { "skill" } else { &slug[..slug.len().min(MAX_NAME_CHARS - 9)] };
    format!("{stem}-{}", &blake3::hash(written.as_bytes()).to_hex()[..8])
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().trim_end_matches(['s', '秒']).trim().parse().ok())
}

fn whole(value: &Value) -> Option<u32> {
    value.as_u64().and_then(|n| n.try_into().ok()).or_else(|| value.as_str()?.trim().parse().ok())
}

fn yes_or_no(value: Value) -> Result<bool, String> {
    flag(&value).ok_or_else(|| "must be true or false".into())
}

fn side_effect(value: Value) -> Result<SideEffect, String> {
    let word = value.as_str().unwrap_or_default().trim().to_lowercase().replace(['-', '_', ' '], "");
    word.parse().map_err(|_| format!("is {value}, and must be `readonly`, `write` or `dangerous`"))
}

fn secrets(value: Value) -> Result<Vec<String>, String> {
    let names = words(&value)
        .filter(|names| names.iter().all(|name| Environment::is_variable_name(name.trim_end_matches('?'))));
    let names = names.ok_or("must be a list of names of environment variables; their values go in .env")?;
    match names.iter().find(|name| Config::is_reserved_variable(name)) {
        Some(name) => Err(format!("names {name}, which is the runtime's own and is given to no skill")),
        None => Ok(names),
    }
}

fn examples(value: &Value) -> Result<Vec<Example>, &'static str> {
    let only_request = |request: String| Example { request, input: None, output: None };
    let example = |item: &Value| match item {
        Value::String(request) => Some(only_request(request.clone())),
        Value::Number(number) => Some(only_request(number.to_string())),
        Value::Object(keys) if ["request", "input", "title"].iter().any(|key| keys.contains_key(*key)) => {
            Some(Example {
                request: keys.get("request").and_then(Value::as_str).unwrap_or_default().to_owned(),
                input: keys.get("input").cloned(),
                output: keys.get("output").cloned(),
            })
        }
        // YAML reads `- remind me: buy milk` as a map.
        Value::Object(keys) if keys.len() == 1 => {
            keys.iter().find_map(|(before, after)| Some(only_request(format!("{before}: {}", after.as_str()?))))
        }
        _ => None,
    };
    let items = one_or_many(value);
    items.iter().map(example).collect::<Option<_>>().ok_or("must be a list of requests, or of {request, input, output}")
}
