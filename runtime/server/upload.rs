//! Bodies that hold a skill's files.

use poem::web::Multipart;
use poem::{FromRequest, Request, RequestBody};
use poem_openapi::registry::MetaRequest;
use poem_openapi::{ApiExtractor, ApiExtractorType, ExtractParamOptions};
use serde_json::json;

use super::extract::{JSON, is_json, parse, read, request_of, unsupported};
use super::fault::Fault;
use super::spec;
use crate::app::actor::{Content, Edit};
use crate::protocol::{Bundle, ErrorCode};

pub const BYTES: &str = "application/octet-stream";
const TEXT: &str = "text/plain";
const FORM: &str = "multipart/form-data";

/// An edit as JSON, a SKILL.md as the whole body, or files from a form.
pub struct Upload(pub Edit);

impl<'a> ApiExtractor<'a> for Upload {
    const TYPES: &'static [ApiExtractorType] = &[ApiExtractorType::RequestObject];
    type ParamType = ();
    type ParamRawType = ();

    fn request_meta() -> Option<MetaRequest> {
        let example = "---\nname: haiku\ndescription: Use when the user wants a haiku.\n---\nWrite three lines, of five, seven and five syllables.\n";
        let file = json!({"type": "string", "format": "binary"});
        let form =
            json!({"type": "object", "properties": {"document": file, "files": {"type": "array", "items": file}}});
        let document = spec::named("SkillDocument", json!({"type": "string", "examples": [example]}));
        Some(request_of([(JSON, spec::as_read::<Edit>()), (TEXT, document), (FORM, spec::named("SkillFiles", form))]))
    }

    async fn from_request(
        request: &'a Request,
        body: &mut RequestBody,
        _: ExtractParamOptions<()>,
    ) -> poem::Result<Self> {
        let (bytes, kind) = (read(request, body).await?, request.content_type().unwrap_or_default().to_lowercase());
        Ok(Self(match () {
            () if is_json(request) || bytes.is_empty() => parse(&bytes)?,
            () if kind.starts_with(FORM) => from_form(request, bytes)
                .await
                .map_err(|error| Fault::new(ErrorCode::InvalidRequest, format!("cannot read the form: {error}")))?,
            () if kind.starts_with("text/") || kind == BYTES => Edit::of_file(Bundle::DOCUMENT, Some(bytes)),
            () => return Err(unsupported(&format!("{JSON}, text/markdown or {FORM}")).into()),
        }))
    }
}

/// Each file goes by its own name, but the one in the field `document` is the SKILL.md whatever it is called.
async fn from_form(request: &Request, bytes: Vec<u8>) -> poem::Result<Edit> {
    let (mut form, mut edit) = (
        <Multipart as FromRequest>::from_request(request, &mut RequestBody::new(bytes.into())).await?,
        Edit::default(),
    );
    while let Some(field) = form.next_field().await? {
        let path = if field.name() == Some("document") { Some(Bundle::DOCUMENT) } else { field.file_name() }
            .map(str::to_owned);
        let (name, content) = (field.name().unwrap_or_default().to_owned(), field.bytes().await?);
        match path.filter(|path| !path.is_empty()) {
            Some(path) if !content.is_empty() || path != Bundle::DOCUMENT => {
                drop(edit.files.insert(path, Some(Content::Bytes(content))))
            }
            _ if content.is_empty() => {}
            _ => return Err(Fault::new(ErrorCode::InvalidRequest, format!("its field `{name}` is not a file")).into()),
        }
    }
    Ok(edit)
}

/// The body as it is.
pub struct FileBody(pub Vec<u8>);

impl<'a> ApiExtractor<'a> for FileBody {
    const TYPES: &'static [ApiExtractorType] = &[ApiExtractorType::RequestObject];
    type ParamType = ();
    type ParamRawType = ();

    fn request_meta() -> Option<MetaRequest> {
        let text = spec::named(
            "FileText",
            json!({"type": "string", "examples": ["def run(name):\n    return f'Hi, {name}!'\n"]}),
        );
        Some(request_of([
            (TEXT, text),
            (BYTES, spec::named("FileBytes", json!({"type": "string", "format": "binary"}))),
        ]))
    }

    async fn from_request(
        request: &'a Request,
        body: &mut RequestBody,
        _: ExtractParamOptions<()>,
    ) -> poem::Result<Self> {
        Ok(Self(read(request, body).await?))
    }
}
