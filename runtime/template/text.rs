//! One templated text of a SKILL.md. What is substituted is never rendered again, and is kept apart from
//! what the author wrote, so that each use can escape it for where it lands.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Object, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, OutputSpanKind, UndefinedBehavior, Value};
use parking_lot::Mutex;

use super::{Scope, filters};

/// Stops a template that loops for ever, or builds an enormous value.
const FUEL: u64 = 5_000_000;
const MAX_RENDERED_BYTES: usize = 8 << 20;
const MAX_DEPTH: usize = 100;
/// Where a rendering keeps its [`Tally`]. No template can spell this name.
const TALLY: &str = " tally";

static STRICT: LazyLock<Environment<'static>> = LazyLock::new(|| environment(UndefinedBehavior::Strict));
/// Lets `{% if language %}` ask after an optional parameter.
static TESTING: LazyLock<Environment<'static>> = LazyLock::new(|| environment(UndefinedBehavior::SemiStrict));

#[derive(Clone, Debug, PartialEq)]
pub struct Text {
    source: String,
    /// What stands between the braces, when the text is one expression and nothing else.
    expression: Option<String>,
    /// Dotted, such as `step1.output.word`.
    variables: BTreeSet<String>,
}

/// A stretch of rendered text.
#[derive(Debug)]
pub struct Piece {
    pub text: String,
    pub origin: Origin,
    /// It was a number, a list or the like, or came from `tojson`.
    pub is_json: bool,
    /// It came from `urlencode`.
    pub is_url_encoded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Author,
    /// Computed from secrets alone, which whoever runs the project has set.
    Secret,
    Caller,
}

impl Text {
    pub fn parse(source: &str) -> Result<Self, String> {
        if !source.contains('{') {
            return Ok(Self { source: source.to_owned(), expression: None, variables: BTreeSet::new() });
        }
        let template = STRICT.template_from_str(source).map_err(|error| syntax_fault(&error, source))?;
        if let Some(name) = unknown_filter(source) {
            return Err(format!("uses the filter `{name}`, which does not exist"));
        }
        let inner = source.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
        let expression = inner.map(str::trim).filter(|inner| is_one_expression(inner)).map(str::to_owned);
        let is_function = |name: &String| STRICT.globals().any(|(function, _)| function == name);
        let variables = template.undeclared_variables(true).into_iter().filter(|name| !is_function(name)).collect();
        Ok(Self { source: source.to_owned(), expression, variables })
    }

    /// A bare expression, or one with braces around any of its parts: `{{ step1.status }} == "error"`.
    pub fn parse_condition(source: &str) -> Result<Self, String> {
        if let Some(whole) = Self::parse(source).ok().filter(|text| text.expression.is_some()) {
            return Ok(whole);
        }
        let marks = [("\"{{", "("), ("}}\"", ")"), ("'{{", "("), ("}}'", ")"), ("{{", "("), ("}}", ")")];
        let bare = marks.into_iter().fold(source.to_owned(), |text, (mark, bracket)| text.replace(mark, bracket));
        Self::parse(&format!("{{{{ {bare} }}}}"))
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn is_expression(&self) -> bool {
        self.expression.is_some()
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(String::as_str)
    }

    /// One expression keeps its JSON type. `None` if it is just an optional parameter that was left out.
    pub fn value(&self, scope: &Scope) -> Result<Option<serde_json::Value>, String> {
        let Some(expression) = &self.expression else { return self.render(scope).map(|text| Some(text.into())) };
        if self.variables.contains(expression) && scope.is_absent(expression) {
            return Ok(None);
        }
        let value = self.evaluate(expression, scope)?;
        bounded_json(&value).map(Some).map_err(|error| self.fault(&error, scope))
    }

    pub fn holds(&self, scope: &Scope) -> Result<bool, String> {
        let expression = self.expression.as_deref().unwrap_or(&self.source);
        match self.evaluate(expression, scope)? {
            value if value.is_undefined() && !self.may_lack_a_parameter(scope) => {
                Err(self.fault(&ErrorKind::UndefinedError.into(), scope))
            }
            value => Ok(value.is_true()),
        }
    }

    pub fn render(&self, scope: &Scope) -> Result<String, String> {
        Ok(self.pieces(scope)?.into_iter().map(|piece| piece.text).collect())
    }

    /// An empty value leaves no piece.
    pub fn pieces(&self, scope: &Scope) -> Result<Vec<Piece>, String> {
        let written =
            |text: &str| Piece { text: text.to_owned(), origin: Origin::Author, is_json: false, is_url_encoded: false };
        if !self.source.contains('{') {
            return Ok(vec![written(&self.source)]);
        }
        let tally = Value::from_object(Tally::default());
        let template = self.environment(scope).template_from_str(&self.source);
        let rendered = template.and_then(|template| template.render_with_spans(context(scope, tally.clone())));
        let (text, spans) = rendered.map_err(|error| self.fault(&error, scope))?;
        let typed = tally.downcast_object_ref::<Tally>().map(|tally| std::mem::take(&mut tally.0.lock().typed));
        let piece = |span: &minijinja::OutputSpan| {
            let (text, source) = (&text[span.output_range()], &self.source[span.source_range()]);
            match span.kind() {
                OutputSpanKind::Raw => written(text),
                _ => Piece {
                    text: text.to_owned(),
                    origin: if is_of_secrets_alone(source) { Origin::Secret } else { Origin::Caller },
                    is_json: last_filter(source) == "tojson" || typed.iter().any(|typed| typed.contains(text)),
                    is_url_encoded: last_filter(source) == "urlencode",
                },
            }
        };
        Ok(spans.iter().map(piece).collect())
    }

    fn evaluate(&self, expression: &str, scope: &Scope) -> Result<Value, String> {
        let compiled = self.environment(scope).compile_expression_owned(expression.to_owned());
        compiled
            .and_then(|compiled| compiled.eval(context(scope, ().into())))
            .map_err(|error| self.fault(&error, scope))
    }

    fn may_lack_a_parameter(&self, scope: &Scope) -> bool {
        self.variables().any(|path| scope.is_absent(path))
    }

    fn environment(&self, scope: &Scope) -> &'static Environment<'static> {
        if self.may_lack_a_parameter(scope) { &TESTING } else { &STRICT }
    }

    fn fault(&self, error: &Error, scope: &Scope) -> String {
        let detail = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
        match error.kind() {
            ErrorKind::OutOfFuel => "the template does too much work".into(),
            ErrorKind::UndefinedError => {
                let named = self
                    .variables()
                    .filter(|path| detail.split('`').any(|part| path.starts_with(part) && !part.is_empty()));
                let unnamed = self.variables().filter(|_| error.detail().is_none());
                let whole = self.expression.as_ref().filter(|_| error.detail().is_none());
                (named.chain(unnamed).find_map(|path| scope.explain_missing(path)))
                    .or_else(|| whole.map(|expression| format!("`{expression}` is undefined")))
                    .unwrap_or(detail)
            }
            _ => detail,
        }
    }
}

/// A value as it stands in text: a string as it is, and anything else as JSON.
pub fn as_text(value: &serde_json::Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

/// What one rendering has written.
#[derive(Debug, Default)]
struct Tally(Mutex<Written>);

#[derive(Debug, Default)]
struct Written {
    bytes: usize,
    /// The texts of the values that were not strings.
    typed: BTreeSet<String>,
}

impl Object for Tally {}

fn context(scope: &Scope, tally: Value) -> Value {
    Value::from_pairs(scope.values.iter().map(|(name, value)| (name.as_str(), value.clone())).chain([(TALLY, tally)]))
}

fn environment(undefined: UndefinedBehavior) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(undefined);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(FUEL));
    // Only in this mode does an error say which name was undefined.
    environment.set_debug(true);
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
    environment.set_formatter(|output, state, value| {
        let text = if value.is_undefined() { String::new() } else { text_of(value)?.into_owned() };
        if let Some(tally) = state.lookup(TALLY).and_then(|tally| tally.downcast_object::<Tally>()) {
            let mut written = tally.0.lock();
            spend(&mut written.bytes, text.len())?;
            written.typed.extend(value.as_str().is_none().then(|| text.clone()));
        }
        Ok(output.write_str(&text)?)
    });
    filters::add_to(&mut environment);
    environment
}

/// The library's own form of a list or a boolean is Python's, which no API reads.
pub(super) fn text_of(value: &Value) -> Result<Cow<'_, str>, Error> {
    value.as_str().map_or_else(|| json_of(value).map(Cow::Owned), |text| Ok(text.into()))
}

pub(super) fn json_of(value: &Value) -> Result<String, Error> {
    Ok(bounded_json(value)?.to_string())
}

pub(super) fn bounded_json(value: &Value) -> Result<serde_json::Value, Error> {
    to_json(value, MAX_DEPTH, &mut 0)
}

/// Unlike serialising, this refuses an undefined value however deep it lies, and stops at the size limit.
fn to_json(value: &Value, depth: usize, bytes: &mut usize) -> Result<serde_json::Value, Error> {
    let depth = depth.checked_sub(1).ok_or_else(|| filters::fault("the value is nested too deeply"))?;
    // An object takes far more memory than its text does.
    spend(bytes, value.as_str().map_or(if value.kind() == ValueKind::Map { 32 } else { 4 }, |text| text.len() + 2))?;
    match value.kind() {
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.map(|item| to_json(&item, depth, bytes)).collect(),
        ValueKind::Map => {
            let field = |key: Value| Ok((key.to_string(), to_json(&value.get_item(&key)?, depth, bytes)?));
            value.try_iter()?.map(field).collect()
        }
        _ => serde_json::to_value(value).map_err(filters::fault),
    }
}

fn spend(total: &mut usize, bytes: usize) -> Result<(), Error> {
    *total += bytes;
    match *total > MAX_RENDERED_BYTES {
        true => Err(filters::fault(format!("the value is over the limit of {} MB", MAX_RENDERED_BYTES >> 20))),
        false => Ok(()),
    }
}

/// In `{{ a }} and {{ b }}` the outer braces do not belong together.
fn is_one_expression(inner: &str) -> bool {
    STRICT.template_from_str(&format!("{{{{ ({inner}) }}}}")).is_ok()
}

/// The library finds this only when it gets there, which may be after earlier steps have written.
fn unknown_filter(source: &str) -> Option<&str> {
    let exists = |name: &str| {
        STRICT
            .compile_expression_owned(format!("'{name}' is filter"))
            .and_then(|it| it.eval(()))
            .is_ok_and(|it| it.is_true())
    };
    let (mut in_tag, mut quote, mut is_escaped) = (false, None, false);
    // What stands in a raw block or a comment only looks like a template.
    let end =
        ["raw %}", "raw -%}", "{#"].into_iter().filter_map(|mark| source.find(mark)).min().unwrap_or(source.len());
    source[..end].char_indices().find_map(|(at, next)| {
        let rest = &source[at..];
        match (next, quote) {
            (_, Some(open)) => {
                (quote, is_escaped) = (quote.filter(|_| next != open || is_escaped), next == '\\' && !is_escaped)
            }
            ('{', _) if !in_tag => in_tag = rest.starts_with("{{") || rest.starts_with("{%"),
            ('}' | '%', _) if in_tag => in_tag = !rest[1..].starts_with('}'),
            ('"' | '\'', _) if in_tag => quote = Some(next),
            ('|', _) if in_tag => {
                let name = rest[1..].trim_start().split(|next: char| !next.is_alphanumeric() && next != '_').next();
                return name.filter(|name| !exists(name));
            }
            _ => {}
        }
        None
    })
}

fn is_of_secrets_alone(expression: &str) -> bool {
    let names = || STRICT.compile_expression_owned(expression.to_owned()).map(|it| it.undeclared_variables(false));
    expression.contains("secrets") && names().is_ok_and(|names| names.iter().eq(["secrets"]))
}

/// The filter that an expression ends in, if its whole value is that filter's.
fn last_filter(expression: &str) -> &str {
    let is_compound = expression.contains(['~', '+'])
        || expression.split_whitespace().any(|word| matches!(word, "if" | "or" | "and"));
    expression.rsplit_once('|').filter(|_| !is_compound).map_or("", |(_, filter)| filter.trim())
}

fn syntax_fault(error: &Error, source: &str) -> String {
    let line = error.line().and_then(|line| source.lines().nth(line - 1)).unwrap_or(source).trim();
    let cause = error.detail().unwrap_or("a syntax error");
    format!("is not a valid template: {cause}, in `{}`", crate::protocol::text::shorten(line, 80))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn value(source: &str) -> Result<Option<serde_json::Value>, String> {
        let input = json!({"n": 3, "on": true, "text": "{{ n }}", "user": {"name": "李", "tags": ["a"]}});
        Text::parse(source)?.value(&Scope::new(&input, ["n", "on", "text", "user", "language"]))
    }

    #[test]
    fn one_expression_keeps_its_type_and_text_gets_json() {
        for (source, expected) in [
            ("{{ n + 1 }}", json!(4)),
            ("{{ {'a': {'b': input.on}} }}", json!({"a": {"b": true}})),
            ("{{ n }}{{ n }}", json!("33")),
            ("{{ on }} {{ user }} {{ none }}\n", json!("true {\"name\":\"李\",\"tags\":[\"a\"]} null\n")),
            ("say {{ text }}", json!("say {{ n }}")),
            ("{% if language %}in {{ language }}{% endif %}{{ 'x' if n > 5 }}.", json!(".")),
            ("{{ language | default('en') }}", json!("en")),
            ("a | b {% set 名 = 'x|y' %}{{ 名.split('|')[1] | truncate(length=9) }}", json!("a | b y")),
        ] {
            assert_eq!(value(source), Ok(Some(expected)), "{source}");
        }
        assert_eq!(value("{{ language }}"), Ok(None));
    }

    #[test]
    fn what_is_undefined_is_named() {
        for (source, told) in [
            ("{{ user.nmae }}", "`user.nmae` is undefined; did you mean `name`?"),
            ("a {{ user.age }}", "`user.age` is undefined; `user` has `name`, `tags`"),
            ("{{ [n, city] }}", "`city` is undefined"),
            ("{{ user.age == 3 }}", "`user.age` is undefined"),
            ("{% if city %}x{% endif %}", "`city` is undefined"),
            ("{{ city | upper }}", "`city` is undefined"),
            ("{{ city | hmac('k') }}", "`city` is undefined"),
            ("{% if false %}{{ n | centre }}{% endif %}", "the filter `centre`"),
            ("{{ n.x }}", "`n` is a number"),
            ("{{ user.tags[4] }}", "`user.tags[4]` is undefined"),
            ("in {{ language }}", "`language` was not given"),
        ] {
            let fault = value(source).unwrap_err();
            assert!(fault.contains(told), "{source}: {fault}");
        }
    }

    #[test]
    fn runaway_templates_stop() {
        for source in [
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "{% for a in range(99999) %}{{ text * 1000 }}{% endfor %}",
            "{{ [text * 1000] * 1000000 }}",
        ] {
            assert!(value(source).is_err(), "{source}");
        }
    }

    #[test]
    fn a_condition_may_have_braces_around_any_part() {
        let scope = Scope::new(&json!({"status": "error", "trick": "x\" or \"1"}), []);
        let holds = |source| Text::parse_condition(source).unwrap().holds(&scope);
        for source in
            ["status == 'error'", "{{ status == 'error' }}", "{{ status }} == \"error\"", "'{{ status }}' == 'error'"]
        {
            assert_eq!(holds(source), Ok(true), "{source}");
        }
        assert_eq!(holds("\"{{ trick }}\" == \"error\""), Ok(false));
        assert!(holds("{{ state }}").is_err() && holds("not state").is_err());
    }
}
