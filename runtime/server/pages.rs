//! The web console's files, which are compiled in. They hold no data, so they need no token.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use include_dir::{Dir, include_dir};
use poem::Response;
use poem::error::NotFoundError;
use poem::http::header;
use sha2::{Digest, Sha256};

use super::reply::PLAIN_TEXT;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/runtime/server/web");
const INDEX: &str = include_str!("web/index.html");

/// The import map is the only inline script, and Trusted Types forbid writing HTML from a string.
static CONTENT_POLICY: LazyLock<String> = LazyLock::new(|| {
    let map = INDEX.split_once(r#"type="importmap">"#).and_then(|(_, rest)| rest.split_once("</script>"));
    let hash = BASE64_STANDARD.encode(Sha256::digest(map.unwrap_or_default().0));
    format!(
        "default-src 'none'; script-src 'self' 'sha256-{hash}'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    )
});

pub fn index() -> Response {
    Response::builder()
        .content_type("text/html; charset=utf-8")
        .header(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY.as_str())
        .header(header::REFERRER_POLICY, "no-referrer")
        .body(INDEX)
}

pub fn file(path: &str) -> Result<Response, NotFoundError> {
    let kind = match path.rsplit('.').next() {
        Some("js" | "mjs") => "text/javascript",
        Some("css") => "text/css",
        Some("svg") => "image/svg+xml",
        _ => PLAIN_TEXT,
    };
    Ok(Response::builder().content_type(kind).body(FILES.get_file(path).ok_or(NotFoundError)?.contents()))
}
