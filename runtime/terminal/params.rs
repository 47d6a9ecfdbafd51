//! A call's parameters as a person types them: one JSON object, or `name=value` words.

use serde_json::Value;

use crate::app::Runtime;
use crate::protocol::{CallRequest, Object};

pub fn request(runtime: &Runtime, skill: &str, words: &[String]) -> Result<CallRequest, String> {
    let joined = words.join(" ");
    let text = joined.trim_start_matches('\u{feff}').trim();
    let is_pair = |word: &String| {
        word.split_once('=').is_some_and(|(name, _)| !name.is_empty() && !name.contains(['{', '"', '[']))
    };
    if !words.iter().all(is_pair) && !text.is_empty() {
        let hint = if text.contains(['“', '”', '：', '，', '｛']) {
            "; JSON needs ASCII quotes, colons and commas"
        } else {
            ""
        };
        let not_json = |error| format!("the parameters must be a JSON object or name=value words: {error}{hint}");
        return serde_json::from_str(text).map(|params| CallRequest::new(skill, params)).map_err(not_json);
    }
    let pairs: Object = words
        .iter()
        .filter_map(|word| word.split_once('='))
        .map(|(name, value)| (name.to_owned(), value.into()))
        .collect();
    let mut request = CallRequest::new(skill, Value::Object(pairs));
    if let Ok(version) = runtime.skill(&request.skill) {
        version.skill.parameters.decode_strings(&mut request.params);
    }
    Ok(request)
}
