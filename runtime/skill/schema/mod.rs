//! A skill's `parameters` or `output`: a JSON Schema, compiled when first used.

mod normalise;
mod sample;
mod wire;

use std::sync::{Arc, OnceLock};

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::{Value, json};

pub use normalise::canonical_type;

use crate::protocol::Object;
use crate::protocol::text::{closest, did_you_mean, shorten};

/// Bounds a pattern that needs the backtracking engine.
const BACKTRACK_LIMIT: usize = 100_000;
const MAX_FAULTS_TOLD: usize = 5;
/// A longer value is described, not quoted, in an error.
const MAX_QUOTED_BYTES: usize = 200;

#[derive(Clone, Debug)]
pub struct Schema {
    json: Value,
    validator: Arc<OnceLock<Result<Validator, String>>>,
}

impl Default for Schema {
    fn default() -> Self {
        Self::new(json!({"type": "object", "properties": {}}))
    }
}

impl Schema {
    fn new(json: Value) -> Self {
        Self { json, validator: Arc::default() }
    }

    pub(crate) fn of_parameters(written: Value) -> Result<Self, String> {
        normalise::parameters(written).map(Self::new)
    }

    pub(crate) fn of_output(written: Value) -> Result<Self, String> {
        normalise::output(written).map(Self::new)
    }

    pub fn json(&self) -> &Value {
        &self.json
    }

    pub fn properties(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.json["properties"].as_object().into_iter().flatten().map(|(name, schema)| (name.as_str(), schema))
    }

    pub fn requires(&self, name: &str) -> bool {
        is_required(&self.json, name)
    }

    /// `output: the sum of the two` only describes.
    pub(crate) fn has_shape(&self) -> bool {
        self.json.as_object().is_some_and(|keywords| keywords.keys().any(|keyword| keyword != "description"))
    }

    /// Whether parameters that it does not name are meant to be passed.
    pub(crate) fn takes_others(&self) -> bool {
        self.json.get("additionalProperties").map_or(self.properties().next().is_none(), |others| others != false)
    }

    /// The texts in `value` that the schema marks `format: path`.
    pub(crate) fn paths_in<'v>(&self, value: &'v mut Value) -> Vec<&'v mut String> {
        self.paths_under(&self.json, value)
    }

    fn paths_under<'v>(&self, schema: &Value, value: &'v mut Value) -> Vec<&'v mut String> {
        let schema = self.follow(schema);
        let is_path = |schema: &Value| self.follow(schema)["format"] == "path";
        let mut alternatives = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        match value {
            _ if schema.is_null() => Vec::new(),
            Value::String(text) if is_path(schema) || alternatives.any(is_path) => vec![text],
            Value::Array(items) => items.iter_mut().flat_map(|item| self.paths_under(&schema["items"], item)).collect(),
            Value::Object(fields) => fields
                .iter_mut()
                .flat_map(|(name, field)| self.paths_under(&schema["properties"][name], field))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The required values that have no default and are not `given`; a nested one as `address.zip`.
    pub(crate) fn lacking_in(&self, given: &Object) -> Vec<String> {
        lacking(&self.json, given)
    }

    pub(crate) fn compile(&self) -> Result<(), String> {
        self.validator().map(drop)
    }

    fn validator(&self) -> Result<&Validator, String> {
        let compile = || {
            // A `$ref` must never read a file or fetch an address.
            let options = || jsonschema::options().offline().should_validate_formats(true);
            let backtracking = PatternOptions::fancy_regex().backtrack_limit(BACKTRACK_LIMIT);
            let linear = options().with_pattern_options(PatternOptions::regex()).build(&self.json);
            linear
                .or_else(|_| options().with_pattern_options(backtracking).build(&self.json))
                .map_err(|error| format!("is not a valid schema: {}", describe_schema_fault(&error)))
        };
        self.validator.get_or_init(compile).as_ref().map_err(String::clone)
    }

    /// Tells each way in which `value` does not fit, with the field at fault.
    pub fn validate(&self, value: &Value) -> Result<(), String> {
        let validator = self.validator()?;
        if validator.is_valid(value) {
            return Ok(());
        }
        Err(validator
            .iter_errors(value)
            .take(MAX_FAULTS_TOLD)
            .map(|error| describe(&error))
            .collect::<Vec<_>>()
            .join("; "))
    }

    /// Fills in defaults, then validates.
    pub(crate) fn complete(&self, params: &mut Value) -> Result<(), String> {
        let Value::Object(given) = &*params else {
            return Err("the parameters must be a JSON object".into());
        };
        if let Some((name, meant)) = self.slip(given) {
            return Err(format!("there is no parameter `{name}`; did you mean `{meant}`?"));
        }
        self.fill(&self.json, params);
        self.validate(params)
    }

    /// An extra parameter is harmless, but a misspelt one would silently get its default. Returns it, and the one meant.
    fn slip<'a>(&'a self, given: &'a Object) -> Option<(&'a str, &'a str)> {
        if self.json.get("additionalProperties").is_some_and(|others| others != false) {
            return None;
        }
        let absent = || self.properties().map(|(name, _)| name).filter(|name| !given.contains_key(*name));
        let mut undeclared = given.keys().filter(|name| self.json["properties"].get(name).is_none());
        undeclared.find_map(|name| Some((name.as_str(), closest(name, absent())?)))
    }

    /// The first parameter that [`Self::complete`] has refused, as `address.zip`.
    pub(crate) fn field_at_fault(&self, params: &Value) -> Option<String> {
        if let Some((name, _)) = self.slip(params.as_object()?) {
            return Some(name.to_owned());
        }
        let error = self.validator().ok()?.iter_errors(params).next()?;
        let inner = match error.kind() {
            ValidationErrorKind::Required { property } => property.as_str(),
            ValidationErrorKind::AdditionalProperties { unexpected } => unexpected.first().map(String::as_str),
            _ => None,
        };
        let field = [&field_of(&error), inner.unwrap_or_default()].join(".");
        Some(field.trim_matches('.').to_owned()).filter(|field| !field.is_empty())
    }

    fn fill(&self, schema: &Value, value: &mut Value) {
        let schema = self.follow(schema);
        match value {
            Value::Object(given) => {
                for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                    // Models send null for what they mean to leave out.
                    if given.get(name).is_some_and(Value::is_null)
                        && !is_required(schema, name)
                        && !self.allows(property, "null")
                    {
                        given.shift_remove(name);
                    }
                    match (given.get_mut(name), property.get("default")) {
                        (Some(value), _) => self.fill(property, value),
                        (None, Some(default)) if !default.is_null() || self.allows(property, "null") => {
                            given.insert(name.clone(), default.clone());
                        }
                        (None, _) => {}
                    }
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill(&schema["items"], item)),
            // `3.0` is an integer to JSON Schema, but not to the code that receives it.
            Value::Number(number)
                if number.is_f64() && self.allows(schema, "integer") && !self.allows(schema, "number") =>
            {
                if let Some(whole) = number.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < 2_f64.powi(53)) {
                    *value = (whole as i64).into();
                }
            }
            _ => {}
        }
    }

    /// The schema behind a local `$ref`.
    fn follow<'a>(&'a self, schema: &'a Value) -> &'a Value {
        let target = schema["$ref"].as_str().and_then(|path| self.json.pointer(path.strip_prefix('#')?));
        target.unwrap_or(schema)
    }

    /// Whether `schema` names the type `wanted`, itself or in an alternative.
    fn allows(&self, schema: &Value, wanted: &str) -> bool {
        let schema = self.follow(schema);
        let names = |schema: &Value| match &self.follow(schema)["type"] {
            Value::Array(types) => types.iter().any(|name| name == wanted),
            name => name == wanted,
        };
        let alternatives = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array());
        names(schema) || alternatives.flatten().any(names)
    }

    /// Keywords that JSON Schema would silently ignore, and what each was probably meant to be.
    pub(crate) fn misspelt_keywords(&self) -> Vec<(String, &'static str)> {
        normalise::misspelt_keywords(self.json.clone())
    }
}

fn lacking(schema: &Value, given: &Object) -> Vec<String> {
    let of_property = |(name, property): (&String, &Value)| match given.get(name) {
        Some(Value::Object(inner)) => lacking(property, inner).iter().map(|path| format!("{name}.{path}")).collect(),
        None if is_required(schema, name) && property.get("default").is_none() => vec![name.clone()],
        _ => Vec::new(),
    };
    schema["properties"].as_object().into_iter().flatten().flat_map(of_property).collect()
}

pub(crate) fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

fn field_of(error: &ValidationError<'_>) -> String {
    error.instance_path().as_str().trim_start_matches('/').replace('/', ".")
}

fn describe(error: &ValidationError<'_>) -> String {
    let field = field_of(error);
    if let ValidationErrorKind::Required { property } = error.kind() {
        let separator = if field.is_empty() { "" } else { "." };
        return format!("`{field}{separator}{}` is required", property.as_str().unwrap_or_default());
    }
    // Cutting a quoted value short could leave half of a secret that redaction no longer finds.
    let is_short = error.instance().to_string().len() <= MAX_QUOTED_BYTES;
    let fault = match error.kind() {
        // The library's own message names only the first two choices.
        ValidationErrorKind::Enum { options } if is_short => {
            let names = options.as_array().into_iter().flatten().filter_map(Value::as_str);
            let hint = error.instance().as_str().map(|given| did_you_mean(given, names)).unwrap_or_default();
            format!("{} is not one of {}{hint}", error.instance(), shorten(&options.to_string(), 2 * MAX_QUOTED_BYTES))
        }
        _ if is_short => error.to_string(),
        _ => error.masked_with("the value").to_string(),
    };
    let fault = shorten(&fault, 4 * MAX_QUOTED_BYTES);
    if field.is_empty() { fault.into_owned() } else { format!("`{field}`: {fault}") }
}

fn describe_schema_fault(error: &ValidationError<'_>) -> String {
    match field_of(error).strip_suffix("type") {
        Some(field) => format!(
            "`{field}type` is {}; the types are string, integer, number, boolean, array, object and null",
            error.instance()
        ),
        None => describe(error),
    }
}
