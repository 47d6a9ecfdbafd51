//! The process's environment and the project's `.env`, read once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use super::ConfigError;

/// What a script needs to find programs, speak the user's language and reach the network.
const PASSED_TO_SCRIPTS: &[&str] = &[
    "PATH",
    "HOME",
    "TMPDIR",
    "TZ",
    "TZDIR",
    "LANG",
    "LANGUAGE",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    // Version managers' shims on PATH need these to find the interpreter that the user chose.
    "PYENV_ROOT",
    "PYENV_VERSION",
    "ASDF_DATA_DIR",
    "VOLTA_HOME",
    "VIRTUAL_ENV",
];

/// Set by the runtime for every script.
const GIVEN_TO_SCRIPTS: &[&str] = &[
    "SKILL_DIR",
    "SKILL_DATA_DIR",
    "SKILL_WORKSPACE",
    "SKILL_PROCESS",
    "TRACEPARENT",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
];

#[derive(Clone, Default)]
pub struct Environment {
    variables: Arc<BTreeMap<String, String>>,
}

impl Environment {
    /// The process's own variables win over the file's. The process's environment is not changed,
    /// so a program that embeds the runtime does not inherit the project's secrets.
    pub(super) fn with_dotenv(file: &Path) -> Result<Self, ConfigError> {
        let mut variables = match std::fs::read_to_string(file) {
            Ok(text) => parse_dotenv(&text).map_err(|line| ConfigError::Syntax {
                path: file.to_owned(),
                line,
                message: "expected NAME=value, with any quote closed on the same or a later line".into(),
            })?,
            // `.env` is also a common name for a virtualenv.
            Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::IsADirectory) => {
                BTreeMap::new()
            }
            Err(cause) => return Err(ConfigError::Unreadable { path: file.to_owned(), cause }),
        };
        let own =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        variables.extend(own.filter(|(_, value)| !value.is_empty()));
        Ok(Self { variables: Arc::new(variables) })
    }

    /// A blank value counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.trim().is_empty())
    }

    pub fn set(&mut self, name: impl Into<String>, value: impl Into<String>) {
        Arc::make_mut(&mut self.variables).insert(name.into(), value.into());
    }

    /// The variables that every script inherits.
    pub fn for_scripts(&self) -> impl Iterator<Item = (&str, &str)> {
        let inherited = self.variables.iter().filter(|(name, _)| is_passed(name));
        inherited.map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Those, and the settings of pip, uv and npm, such as a mirror.
    pub fn for_installers(&self) -> impl Iterator<Item = (&str, &str)> {
        let is_setting = |name: &str| {
            ["PIP_", "UV_", "NPM_CONFIG_", "XDG_"].iter().any(|start| name.to_ascii_uppercase().starts_with(start))
        };
        let inherited = self.variables.iter().filter(move |(name, _)| is_passed(name) || is_setting(name));
        inherited.map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Whether a script can read `name` without declaring it.
    pub fn reaches_scripts(name: &str) -> bool {
        is_passed(name) || GIVEN_TO_SCRIPTS.contains(&name)
    }

    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        which::which_in_global(name, self.get("PATH")).ok()?.next()
    }

    pub fn is_variable_name(name: &str) -> bool {
        name.starts_with(|first: char| !first.is_ascii_digit())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    }

    /// Whether the user allows colour, as no-color.org defines it.
    pub fn allows_colour() -> bool {
        std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) && !Self::is_dumb_terminal()
    }

    pub fn is_dumb_terminal() -> bool {
        std::env::var_os("TERM").is_some_and(|term| term == "dumb")
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.variables.keys()).finish()
    }
}

fn is_passed(name: &str) -> bool {
    name.starts_with("LC_")
        || PASSED_TO_SCRIPTS.contains(&name)
        || (name.ends_with("_proxy") && PASSED_TO_SCRIPTS.contains(&&*name.to_ascii_uppercase()))
}

/// Values are literal. The dotenv crates expand `$name`, which silently changes a password that
/// holds a `$`, and they quote the line at fault, secret and all. The error is a line number.
fn parse_dotenv(text: &str) -> Result<BTreeMap<String, String>, usize> {
    let mut variables = BTreeMap::new();
    let mut lines = text.trim_start_matches('\u{feff}').lines().zip(1_usize..);
    while let Some((line, number)) = lines.next() {
        let line = line.trim();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once('=').ok_or(number)?;
        let value = match value.trim_start().chars().next() {
            Some(quote @ ('"' | '\'')) => {
                let later = lines.by_ref().map(|(line, _)| line);
                read_quoted(quote, &value.trim_start()[1..], later).ok_or(number)?
            }
            _ => value.split(" #").next().unwrap_or_default().trim().to_owned(),
        };
        if !Environment::is_variable_name(name.trim()) {
            return Err(number);
        }
        variables.insert(name.trim().to_owned(), value);
    }
    Ok(variables)
}

fn read_quoted<'a>(quote: char, first: &'a str, later: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut value = String::new();
    for line in std::iter::once(first).chain(later) {
        let mut chars = line.chars().peekable();
        while let Some(next) = chars.next() {
            if next == quote {
                let rest: String = chars.collect();
                return (rest.trim().is_empty() || rest.trim_start().starts_with('#')).then_some(value);
            }
            let escapes = next == '\\' && quote == '"';
            match chars.next_if(|after| escapes && matches!(after, 'n' | '"' | '\\')) {
                Some('n') => value.push('\n'),
                escaped => value.push(escaped.unwrap_or(next)),
            }
        }
        value.push('\n');
    }
    None
}

#[cfg(test)]
mod tests {
    use super::parse_dotenv;

    #[test]
    fn values_are_literal() {
        let text = "\u{feff}# keys\r\nexport A = pa$$word#1 # mine\r\nB=\"two\\nlines \\\"x\\\"\"\r\nC='a\r\nb'\r\nD=two words";
        let values: Vec<_> = parse_dotenv(text).unwrap().into_values().collect();
        assert_eq!(values, ["pa$$word#1", "two\nlines \"x\"", "a\nb", "two words"]);
    }

    #[test]
    fn a_fault_gives_its_line() {
        assert_eq!(parse_dotenv("A=1\nsk-12345\n"), Err(2));
        assert_eq!(parse_dotenv("A=1\n\nB=\"open\n"), Err(3));
    }
}
