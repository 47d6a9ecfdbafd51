//! Before the embedded model is first downloaded: says what that takes, and offers a server instead.

use super::confirm::{person_is_present, prompt};
use super::{ACCENT, BOLD, Line, PLAIN, Stream, print_error, print_notice};
use crate::app::{Error, NewEndpoint, Runtime};
use crate::config::{Paths, parse_base_url};
use crate::protocol::Download;
use crate::protocol::text::size;

struct Preset {
    title: &'static str,
    /// Asked for if it is empty or on this machine.
    base_url: &'static str,
    model: &'static str,
    key_variable: Option<&'static str>,
}

const PRESETS: [Preset; 4] = [
    Preset { title: "Ollama", base_url: "http://127.0.0.1:11434/v1", model: "qwen3", key_variable: None },
    Preset {
        title: "OpenAI",
        base_url: "https://api.openai.com/v1",
        model: "gpt-4o-mini",
        key_variable: Some("OPENAI_API_KEY"),
    },
    Preset {
        title: "DeepSeek",
        base_url: "https://api.deepseek.com/v1",
        model: "deepseek-chat",
        key_variable: Some("DEEPSEEK_API_KEY"),
    },
    Preset { title: "another OpenAI-compatible server", base_url: "", model: "", key_variable: Some("MODEL_API_KEY") },
];

/// Gets the model `alias` to where it can reply. Returns false if the person would rather not.
pub async fn settle(runtime: &Runtime, alias: &str) -> Result<bool, Error> {
    let model = runtime.model_info(alias)?;
    let Some(download) = &model.pending_download else { return Ok(true) };
    Stream::Err.print(Line::all(PLAIN, &describe(download)));
    let presets = if model.is_fallback { &PRESETS[..] } else { &[] };
    while person_is_present() {
        let row = |key: &str, text: &str| Line::new(ACCENT, format!("  {key:6}")).and(PLAIN, text);
        let servers = presets
            .iter()
            .zip(1..)
            .map(|(preset, key)| row(&format!("{key}"), &format!("use {} instead", preset.title)));
        Stream::Err.print(
            [Line::default(), row("Enter", "download it")].into_iter().chain(servers).chain([row("n", "not now")]),
        );
        match prompt("Your choice:", true).await.map(|choice| choice.to_lowercase()).as_deref() {
            Some("" | "y" | "yes") => break,
            None | Some("n" | "no" | "q") => return Ok(false),
            Some(other) => {
                let Some(preset) = other.parse().ok().and_then(|key: usize| presets.get(key.checked_sub(1)?)) else {
                    print_error(format!("`{other}` is not one of the choices"));
                    continue;
                };
                let Some(endpoint) = ask_for_endpoint(preset, runtime).await else { continue };
                match runtime.set_endpoint(endpoint) {
                    Ok(()) => {
                        print_notice(format!(
                            "Saved as [model] in {}.",
                            Paths::shown(&runtime.config().paths.config).display()
                        ));
                        return Ok(true);
                    }
                    Err(error) => print_error(error),
                }
            }
        }
    }
    runtime.fetch_model(alias).await?;
    Stream::Err.print([Line::new(BOLD, format!("{} is ready.", model.name))]);
    Ok(true)
}

fn describe(Download { model, from, bytes, kept_bytes, folder }: &Download) -> String {
    let amount = bytes.map(|bytes| format!(" ({})", size(bytes))).unwrap_or_default();
    let kept = kept_bytes.map_or_else(|| "one smaller file".into(), |bytes| format!("one file of {}", size(bytes)));
    format!(
        "The embedded model needs a download, once: {model}{amount} from {from}.\nIt is quantised here, which leaves {kept} in {}.",
        folder.display()
    )
}

/// `None` after Ctrl-D, or an address that is none.
async fn ask_for_endpoint(preset: &Preset, runtime: &Runtime) -> Option<NewEndpoint> {
    let ask = async |what: &str, usual: &str| {
        let question = if usual.is_empty() { format!("{what}:") } else { format!("{what} [{usual}]:") };
        prompt(&question, true).await.map(|typed| if typed.is_empty() { usual.to_owned() } else { typed })
    };
    let base_url = match preset.base_url {
        hosted if hosted.starts_with("https:") => hosted.to_owned(),
        usual => ask("Address, usually ending in /v1", usual).await?,
    };
    parse_base_url(&base_url).map_err(|fault| print_error(format!("the address {fault}"))).ok()?;
    let name = Some(ask("Model name", preset.model).await?).filter(|name| !name.is_empty());
    let key = match preset.key_variable {
        // A key that is already set was not set for an address that has only now been typed.
        Some(variable) if runtime.config().environment.get(variable).is_some() && base_url == preset.base_url => {
            Some((variable.to_owned(), None))
        }
        Some(variable) => {
            let typed = prompt(&format!("Key, which is not shown and goes into .env as {variable}:"), false).await?;
            let typed = Some(typed).filter(|key| !key.is_empty());
            (typed.is_some() || base_url == preset.base_url).then(|| (variable.to_owned(), typed))
        }
        None => None,
    };
    Some(NewEndpoint { base_url, name, key })
}
