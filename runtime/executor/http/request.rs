//! From the `http` key and a call's parameters to one request.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use serde_json::{Value, json};
use url::Url;

use super::address::{self, Address};
use super::{Call, body};
use crate::executor::template_failed;
use crate::protocol::{CallError, ErrorCode};
use crate::template::{Scope, Shape, Text, as_text};

pub struct Request {
    pub method: Method,
    pub url: Url,
    /// Its host may be inside the user's own network.
    pub is_trusted: bool,
    /// One that was made from a secret is marked sensitive.
    pub headers: HeaderMap,
    pub body: Option<String>,
    pub body_has_secret: bool,
}

impl Request {
    /// The body is made first and the headers last, so that each can sign what came before.
    pub fn build(call: &Call<'_>, scope: &mut Scope) -> Result<Self, CallError> {
        let (skill, declared) = (call.skill, call.declared);
        let failed = |fault| template_failed(skill, fault);
        let header = |(name, shape): &(HeaderName, Shape), scope: &Scope| {
            let value = shape.render(scope, &format!("http.headers.{name}")).map_err(failed)?;
            Ok::<_, CallError>(value.filter(|value| !value.is_null()).map(|value| as_text(&value).trim().to_owned()))
        };
        let declared_type = declared.headers.iter().find(|(name, _)| name == CONTENT_TYPE).map(|it| header(it, scope));
        let declared_type = declared_type.transpose()?.flatten().map(|kind| kind.to_lowercase());

        let spare = (declared.body.is_none() && declared.query.is_none()).then(|| spare_parameters(call));
        let wants_body =
            |spare: &&Value| !declared.only_reads() && (declared.method == Method::POST || **spare != json!({}));
        let (body, usual_type) = match (&declared.body, spare.as_ref().filter(wants_body)) {
            (Some(shape), _) => Some(body::render(shape, declared_type.as_deref(), scope).map_err(failed)?),
            (None, spare) => spare.map(|spare| (body::of_value(spare, declared_type.as_deref()), body::JSON)),
        }
        .unzip();
        let mut request = json!({"method": declared.method.as_str(), "body": body.as_deref().unwrap_or_default()});
        let is_signed = declared.variables().any(|path| path.starts_with("request"));
        let mut publish = |scope: &mut Scope, url: Option<&Url>| {
            if let Some(url) = url {
                (request["path"], request["query"]) = (url.path().into(), url.query().unwrap_or_default().into());
            }
            if is_signed && call.params.get("request").is_none() {
                scope.set("request", &request);
            }
        };
        publish(scope, None);

        let (key, template) = match &declared.test_url {
            Some(test_url) if call.is_test => ("http.test_url", test_url),
            _ => ("http.url", &declared.url),
        };
        let invalid = |key: &str, fault: &str| {
            CallError::new(ErrorCode::InvalidParams, format!("in `{}`, `{key}`: {fault}", skill.name))
        };
        let pieces = template.pieces(scope).map_err(|fault| failed(format!("`{key}`: {fault}")))?;
        let Address { mut url, is_trusted } = address::assemble(&pieces).map_err(|fault| invalid(key, &fault))?;
        if let Some(name) = empty_segment(template, call.params) {
            return Err(invalid(key, &format!("`{name}` cannot be empty, since it is a whole part of the path")));
        }
        let query = match &declared.query {
            Some(shape) => shape.render(scope, "http.query").map_err(failed)?,
            None => spare.filter(|_| declared.only_reads()).map(|spare| without_keys_of(&url, spare)),
        };
        let pairs: Vec<String> =
            url.query().map(str::to_owned).into_iter().chain(query.iter().flat_map(body::pairs)).collect();
        url.set_query(Some(&*pairs.join("&")).filter(|query| !query.is_empty()));
        publish(scope, Some(&url));

        let mut headers = HeaderMap::new();
        for entry @ (name, shape) in &declared.headers {
            let Some(text) = header(entry, scope)? else { continue };
            let broken = |_| {
                invalid(&format!("http.headers.{name}"), "a header cannot hold a line break or a control character")
            };
            let mut value = HeaderValue::from_bytes(text.as_bytes()).map_err(broken)?;
            value.set_sensitive(uses_secret(shape));
            headers.append(name, value);
        }
        if let Some(kind) = usual_type {
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(kind));
        }
        if let Some(trace) = call.traceparent.filter(|_| is_trusted).and_then(|trace| trace.parse().ok()) {
            headers.entry("traceparent").or_insert(trace);
        }
        let body_has_secret = declared.body.as_ref().is_some_and(uses_secret);
        Ok(Self { method: declared.method.clone(), url, is_trusted, headers, body, body_has_secret })
    }
}

/// The declared parameters that neither the address nor a header uses.
fn spare_parameters(Call { skill, declared, params, .. }: &Call<'_>) -> Value {
    let paths = declared.url.variables().chain(declared.headers.iter().flat_map(|(_, value)| value.variables()));
    let used: Vec<&str> =
        paths.filter_map(|path| path.strip_prefix("input.").unwrap_or(path).split('.').next()).collect();
    let is_declared =
        |name: &str| skill.parameters.takes_others() || skill.parameters.properties().any(|(known, _)| known == name);
    let given = params.as_object().into_iter().flatten();
    given
        .filter(|(name, _)| is_declared(name) && !used.contains(&name.as_str()))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

/// What the author wrote in the query is not a caller's to repeat.
fn without_keys_of(url: &Url, mut fields: Value) -> Value {
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|name, _| url.query_pairs().all(|(written, _)| written != *name));
    }
    fields
}

/// `DELETE /orders/{{ id }}` with no id would be aimed at every order.
fn empty_segment<'a>(url: &'a Text, params: &Value) -> Option<&'a str> {
    let path = url.source().split(['?', '#']).next()?;
    let mut names =
        path.split('/').skip(1).filter_map(|segment| segment.strip_prefix("{{")?.strip_suffix("}}")).map(str::trim);
    names.find(|name| {
        name.strip_prefix("input.").unwrap_or(name).split('.').fold(params, |value, key| &value[key]) == ""
    })
}

fn uses_secret(shape: &Shape) -> bool {
    shape.variables().any(|path| path.split('.').next() == Some("secrets"))
}
