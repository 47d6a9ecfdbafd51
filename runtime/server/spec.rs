//! The OpenAPI document, and the pages that need no token. No skill's text is in any of them.
//!
//! poem-openapi lists the operations. The schemas come from the types' serde attributes, through schemars.

use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use poem::endpoint::{BoxEndpoint, make_sync};
use poem::http::header;
use poem::web::Redirect;
use poem::{EndpointExt, IntoEndpoint, Response, Route, get};
use poem_openapi::registry::{MetaSchema, MetaSchemaRef, Registry};
use poem_openapi::{OpenApi, OpenApiService};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::extract::JSON;
use super::fault::Failure;
use super::{api, pages};
use crate::protocol::Object;

pub const COMPONENTS: &str = "#/components/schemas/";
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; \
    connect-src 'self'; frame-ancestors 'none'";

/// What is read and what is written differ in which fields may be left out.
struct Schemas {
    read: SchemaGenerator,
    written: SchemaGenerator,
}

/// poem-openapi asks for a type's schema with no context to keep it in.
static SCHEMAS: LazyLock<Mutex<Schemas>> = LazyLock::new(|| {
    Mutex::new(Schemas { read: settings().into_generator(), written: settings().for_serialize().into_generator() })
});
static DOCUMENT: LazyLock<Value> = LazyLock::new(document);
static SWAGGER_UI: LazyLock<String> = LazyLock::new(|| {
    let page = service().swagger_ui_html();
    let assets = page.rsplit_once("</head>").map_or(&*page, |(head, _)| head);
    format!(
        "<!doctype html>{}{}",
        assets.replacen("<title>Swagger UI", "<title>Skilldeck API", 1),
        include_str!("swagger.html")
    )
});

pub fn settings() -> SchemaSettings {
    SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into())
}

pub fn as_read<T: JsonSchema>() -> MetaSchemaRef {
    reference::<T>(&mut SCHEMAS.lock().read)
}

pub fn as_written<T: JsonSchema>() -> MetaSchemaRef {
    reference::<T>(&mut SCHEMAS.lock().written)
}

/// A server-sent event whose data is a `T`.
pub fn as_event<T: JsonSchema>() -> MetaSchemaRef {
    let data = json!({"type": "string", "contentMediaType": JSON, "contentSchema": as_written::<T>()});
    named("ServerSentEvent", json!({"type": "object", "properties": {"event": {"type": "string"}, "data": data}}))
}

pub fn named(name: &str, schema: Value) -> MetaSchemaRef {
    SCHEMAS.lock().read.definitions_mut().insert(name.to_owned(), schema);
    MetaSchemaRef::Reference(name.to_owned())
}

/// poem-openapi refuses a reference to a schema that it does not know. `document` puts the real ones in their place.
pub fn reserve_names(registry: &mut Registry) {
    let Schemas { read, written } = &*SCHEMAS.lock();
    let names = read.definitions().keys().chain(written.definitions().keys());
    registry.schemas.extend(names.map(|name| (name.clone(), MetaSchema::ANY)));
}

fn reference<T: JsonSchema>(generator: &mut SchemaGenerator) -> MetaSchemaRef {
    let schema = generator.subschema_for::<T>().to_value();
    let name = schema["$ref"].as_str().and_then(|path| path.strip_prefix(COMPONENTS)).map(str::to_owned);
    MetaSchemaRef::Reference(name.unwrap_or_else(|| {
        generator.definitions_mut().insert(T::schema_name().into(), schema);
        T::schema_name().into()
    }))
}

fn service() -> OpenApiService<impl OpenApi, ()> {
    OpenApiService::new(api::all(), "Skilldeck", env!("CARGO_PKG_VERSION")).description(include_str!("introduction.md"))
}

pub fn routes() -> BoxEndpoint<'static> {
    let page = |_| {
        Response::builder()
            .content_type("text/html; charset=utf-8")
            .header(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY)
            .body(SWAGGER_UI.as_str())
    };
    let operations = Arc::new(service().into_endpoint());
    Route::new()
        .at("/", get(make_sync(|_| pages::index())))
        .at("/web/*path", get(make_sync(|request| pages::file(request.raw_path_param("path").unwrap_or_default()))))
        .at("/docs", get(make_sync(page)))
        .at("/docs/", get(make_sync(|_| Redirect::temporary("../docs"))))
        .at("/openapi.json", get(make_sync(|_| Response::builder().content_type(JSON).body(DOCUMENT.to_string()))))
        .at("/api/*rest", operations.clone())
        .at("/metrics", operations.clone())
        .at("/healthz", operations)
        .boxed()
}

/// For an `Allow` header.
pub fn methods_of(path: &str) -> String {
    let fits = |template: &str| {
        template.split('/').count() == path.split('/').count()
            && template.split('/').zip(path.split('/')).all(|(part, given)| part == given || part.starts_with('{'))
    };
    let item = DOCUMENT["paths"].as_object().into_iter().flatten().find(|(template, _)| fits(template));
    let methods = item
        .and_then(|(_, item)| item.as_object())
        .map(|item| item.keys().map(|method| method.to_uppercase()).collect::<Vec<_>>());
    methods.map_or_else(|| "GET".to_owned(), |methods| methods.join(", "))
}

fn document() -> Value {
    let mut document: Value = serde_json::from_str(&service().spec()).unwrap_or_default();
    as_written::<Failure<'_>>();
    let mut schemas = {
        let Schemas { read, written } = &*SCHEMAS.lock();
        read.definitions().clone().into_iter().chain(written.definitions().clone()).collect::<Object>()
    };
    let mut queries = Vec::new();
    for item in document["paths"].as_object_mut().into_iter().flat_map(Object::values_mut) {
        for (method, operation) in item.as_object_mut().into_iter().flatten() {
            queries.extend(spread_query(operation, &schemas));
            if let Some(body) = operation.get_mut("requestBody") {
                body["required"] = target_of(&body["content"][JSON]["schema"], &schemas)
                    .is_some_and(|(_, it)| it.get("required").is_some())
                    .into();
            }
            add_errors(method, operation);
        }
    }
    schemas.retain(|name, _| !queries.contains(name));
    schemas.sort_keys();
    (document["openapi"], document["components"]["schemas"]) = ("3.1.0".into(), schemas.into());
    // In the order in which a reader needs them, which is not the alphabet's.
    document["tags"]
        .as_array_mut()
        .into_iter()
        .for_each(|tags| tags.sort_by_key(|tag| api::TAG_ORDER.iter().position(|name| tag["name"] == *name)));
    document
}

fn target_of<'a>(reference: &'a Value, schemas: &'a Object) -> Option<(&'a str, &'a Value)> {
    let name = reference["$ref"].as_str()?.strip_prefix(COMPONENTS)?;
    Some((name, schemas.get(name)?))
}

/// Makes a parameter of each field of the operation's query, and returns the name of the query's type.
fn spread_query(operation: &mut Value, schemas: &Object) -> Option<String> {
    let parameters = operation.get_mut("parameters")?.as_array_mut()?;
    let whole = parameters.remove(parameters.iter().position(|parameter| parameter["in"] == "query")?);
    let (name, query) = target_of(&whole["schema"], schemas)?;
    for (field, schema) in query["properties"].as_object()? {
        // A query has no null.
        let mut plain = schema["anyOf"].get(0).unwrap_or(schema).as_object()?.clone();
        plain.retain(|keyword, value| keyword != "description" && !value.is_null());
        plain.extend(schema["type"].get(0).map(|kind| ("type".to_owned(), kind.clone())));
        parameters.push(json!({"name": field, "in": "query", "description": schema["description"].as_str().unwrap_or_default(), "schema": plain}));
    }
    Some(name.to_owned())
}

fn add_errors(method: &str, operation: &mut Value) {
    let has_match = operation["parameters"].as_array().is_some_and(|all| all.iter().any(|it| it["name"] == "If-Match"));
    let (has_body, has_token) = (operation.get("requestBody").is_some(), operation.get("security").is_some());
    let runs = operation["responses"].get("202").is_some() || operation["operationId"] == "chat";
    let errors = [
        (400, has_token, "`invalid_request`: the field is named."),
        (401, has_token, "`unauthorized`: the token is missing, wrong or revoked."),
        (403, true, "`forbidden`, `declined` or `confirmation_required`; or the Host or Origin is not allowed."),
        (404, has_token, "`not_found`"),
        (409, has_token, "`conflict`, `disabled`, `not_ready` or `cancelled`"),
        (412, has_match || operation["operationId"] == "publish", "`stale`: the skill has changed since it was read."),
        (413, has_body, "`too_large`: the body is over 8 MB."),
        (415, has_body, "`unsupported_media_type`"),
        (422, method != "get", "`invalid_params` or `invalid_skill`"),
        (424, runs, "The skill or the model failed. The code tells how."),
        (428, has_match, "`precondition_required`: someone else has a draft open."),
        (429, runs, "`rate_limited`: see Retry-After."),
        (500, true, "`internal`: the database or the disk failed."),
        (503, runs, "`overloaded`: see Retry-After."),
        (504, runs, "`timeout`"),
    ];
    for (status, _, description) in errors.into_iter().filter(|&(_, applies, _)| applies) {
        operation["responses"][status.to_string()] = json!({"description": description, "content": {JSON: {"schema": {"$ref": format!("{COMPONENTS}Failure")}}}});
    }
}
