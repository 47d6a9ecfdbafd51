//! What a skill's templates have beyond Jinja's own filters: times, signatures, encodings and `fail`.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use hmac::digest::block_api::BlockSizeUser;
use hmac::{KeyInit, Mac, SimpleHmac};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use minijinja::value::{Kwargs, Rest, Serde, ValueKind};
use minijinja::{Environment, Error, ErrorKind, Value};
use sha2::Digest;

use super::text::{json_of, text_of};
use crate::protocol::text::percent_encoded;

pub fn add_to(environment: &mut Environment<'static>) {
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_filter("truncate", minijinja_contrib::filters::truncate);
    environment.add_filter("striptags", minijinja_contrib::filters::striptags);
    environment.add_filter("wordcount", minijinja_contrib::filters::wordcount);
    environment.add_filter("timestamp", timestamp);
    environment.add_filter("date", date);
    environment.add_filter("hash", |value: &Value, options: Kwargs| signature(value, None, &options));
    environment.add_filter("hmac", |value: &Value, key: &Value, options: Kwargs| signature(value, Some(key), &options));
    environment.add_filter("base64", |value: &Value| encode(text_of(value)?.as_bytes(), "base64"));
    environment.add_filter("base64url", |value: &Value| encode(text_of(value)?.as_bytes(), "base64url"));
    environment.add_filter("base64_decode", base64_decode);
    environment.add_filter("urlencode", |value: &Value| text_of(value).map(|text| percent_encoded(&text)));
    // The built-in one escapes for HTML.
    environment.add_filter("tojson", json_of);
    environment.add_filter("fromjson", from_json);
    environment.add_filter("pick", pick);
    environment.add_function("fail", |message: &Value| Err::<Value, _>(fault(text_of(message)?)));
}

pub fn fault(cause: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, cause.to_string())
}

/// ISO 8601, or seconds since 1970. A time with no offset is in UTC.
fn moment(value: &Value) -> Result<Timestamp, Error> {
    let text = text_of(value)?;
    let without_offset = || TimeZone::UTC.to_timestamp(text.parse().ok()?).ok();
    (value.as_i64().and_then(|seconds| Timestamp::from_second(seconds).ok()))
        .or_else(|| text.parse().ok().or_else(without_offset))
        .ok_or_else(|| fault("a time must be in ISO 8601, or be seconds since 1970"))
}

fn timestamp(value: &Value, unit: Option<&str>) -> Result<i64, Error> {
    match unit.unwrap_or("s") {
        "s" => Ok(moment(value)?.as_second()),
        "ms" => Ok(moment(value)?.as_millisecond()),
        other => Err(fault(format!("`timestamp` takes 's' or 'ms', not '{other}'"))),
    }
}

fn date(value: &Value, format: Option<&str>, zone: Option<&str>) -> Result<String, Error> {
    let zone = zone.map_or(Ok(TimeZone::UTC), TimeZone::get).map_err(fault)?;
    jiff::fmt::strtime::format(format.unwrap_or("%Y-%m-%d"), &moment(value)?.to_zoned_datetime(zone)).map_err(fault)
}

fn signature(value: &Value, key: Option<&Value>, options: &Kwargs) -> Result<String, Error> {
    fn sign<D: Digest + BlockSizeUser>(message: &[u8], key: Option<&str>) -> Result<Vec<u8>, Error> {
        let Some(key) = key else { return Ok(D::digest(message).to_vec()) };
        let mac = SimpleHmac::<D>::new_from_slice(key.as_bytes()).map_err(fault)?;
        Ok(mac.chain_update(message).finalize().into_bytes().to_vec())
    }
    let sign = match options.get::<Option<&str>>("algorithm")?.unwrap_or("sha256") {
        "md5" => sign::<md5::Md5>,
        "sha1" => sign::<sha1::Sha1>,
        "sha256" => sign::<sha2::Sha256>,
        "sha512" => sign::<sha2::Sha512>,
        other => return Err(fault(format!("`algorithm` is md5, sha1, sha256 or sha512, not '{other}'"))),
    };
    let encoding = options.get::<Option<&str>>("encoding")?.unwrap_or("hex");
    options.assert_all_used()?;
    encode(&sign(text_of(value)?.as_bytes(), key.map(text_of).transpose()?.as_deref())?, encoding)
}

fn encode(bytes: &[u8], encoding: &str) -> Result<String, Error> {
    match encoding {
        "hex" => Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect()),
        "base64" => Ok(BASE64_STANDARD.encode(bytes)),
        "base64url" => Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes)),
        other => Err(fault(format!("`encoding` is hex, base64 or base64url, not '{other}'"))),
    }
}

fn base64_decode(value: &Value) -> Result<String, Error> {
    let text = text_of(value)?.replace('+', "-").replace('/', "_").replace(['=', '\n', '\r'], "");
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).map_err(|_| fault("the value is not base64"))?;
    String::from_utf8(bytes).map_err(|_| fault("the decoded value is not UTF-8 text"))
}

fn from_json(value: &Value) -> Result<Value, Error> {
    let parsed = serde_json::from_str::<serde_json::Value>(&text_of(value)?);
    parsed.map(|json| Serde(json).into()).map_err(|error| fault(format!("the value is not JSON: {error}")))
}

/// Only the named fields of an object, or of each object in a list.
fn pick(value: &Value, names: Rest<String>) -> Result<Value, Error> {
    let fields = |object: &Value| {
        let present = |name: &String| Some((name.clone(), object.get_attr(name).ok().filter(|it| !it.is_undefined())?));
        Value::from_pairs(names.iter().filter_map(present))
    };
    match value.kind() {
        ValueKind::Map => Ok(fields(value)),
        ValueKind::Seq | ValueKind::Iterable => Ok(value.try_iter()?.map(|item| fields(&item)).collect()),
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        _ => Err(fault("`pick` needs an object, or a list of objects")),
    }
}

#[cfg(test)]
mod tests {
    use crate::template::{Scope, Text};

    /// The signatures are the test vectors of RFC 2202 and RFC 4231.
    #[test]
    fn filters_give_the_published_values() {
        let scope = Scope::new(&serde_json::json!({"message": "what do ya want for nothing?"}), []);
        for (expression, expected) in [
            ("message | hmac('Jefe')", "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"),
            ("message | hmac('Jefe', algorithm='md5')", "750c783e6ab0b503eaa86e310a5db738"),
            ("message | hmac('Jefe', algorithm='sha1', encoding='base64')", "7/zfauXrL6LSdBbV8YTfnCWafHk="),
            ("'abc' | hash(algorithm='sha1')", "a9993e364706816aba3e25717850c26c9cd0d89d"),
            ("'天气?' | base64", "5aSp5rCUPw=="),
            ("'5aSp5rCUPw==' | base64_decode", "天气?"),
            ("'2001-09-09T01:46:40Z' | timestamp('ms')", "1000000000000"),
            ("1000000000 | date('%F %R', 'Asia/Shanghai')", "2001-09-09 09:46"),
            ("'[{\"a\": 1, \"b\": 2}]' | fromjson | pick('b', 'c')", "[{\"b\":2}]"),
        ] {
            assert_eq!(Text::parse(&format!("{{{{ {expression} }}}}")).unwrap().render(&scope).unwrap(), expected);
        }
    }
}
