//! The files of a new skill: from a template, or from an existing Python function.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::folder::package_roots;
use super::inspect::{self, Job, Signature};
use super::resolve::is_valid_name;
use super::{Entry, Language, yaml};
use crate::config::{Config, Environment};
use crate::protocol::text::quoted_list;
use crate::protocol::{Bundle, BundledFile, Object};

#[derive(Clone, Debug)]
pub enum Template {
    Python,
    JavaScript,
    Command,
    Http,
    Prompt,
    Workflow,
    Instructions,
    /// `function` may be left out when the file has only one, or one called `run`.
    FromPython {
        file: std::path::PathBuf,
        function: Option<String>,
    },
}

/// A SKILL.md with this header.
pub fn document(header: &Value, body: &str) -> String {
    format!("---\n{}---\n{body}", yaml::write(header))
}

/// The skill's name and its files. Only a function can give the name.
pub async fn files(name: Option<&str>, template: &Template, config: &Config) -> Result<(String, Bundle), String> {
    let (name, bundle) = match template {
        Template::FromPython { file, function } => from_python(name, file, function.as_deref(), config).await?,
        _ => name.map(|name| (name.to_owned(), from_template(name, template))).ok_or("give the skill a name")?,
    };
    if !is_valid_name(&name) {
        return Err(format!(
            "`{name}` cannot be a skill's name: use 1 to 64 of A-Z, a-z, 0-9, _ and -, and put any other in `title`"
        ));
    }
    Ok((name, bundle))
}

fn from_template(name: &str, template: &Template) -> Bundle {
    let header =
        |extra: &str| format!(include_str!("templates/script.md"), name = yaml::write(&name).trim(), extra = extra);
    let named = |text: &str| text.replacen("{name}", yaml::write(&name).trim(), 1);
    let (text, code) = match template {
        Template::Python | Template::FromPython { .. } => {
            (header(""), Some(("run.py", include_str!("templates/run.py"))))
        }
        Template::JavaScript => (header(""), Some(("run.mjs", include_str!("templates/run.mjs")))),
        Template::Command => {
            (header("script: {command: [sh, run.sh]}\n"), Some(("run.sh", include_str!("templates/run.sh"))))
        }
        Template::Http => (named(include_str!("templates/http.md")), None),
        Template::Prompt => (named(include_str!("templates/prompt.md")), None),
        Template::Workflow => (named(include_str!("templates/workflow.md")), None),
        Template::Instructions => (named(include_str!("templates/instructions.md")), None),
    };
    Bundle::of_texts([(Bundle::DOCUMENT, &*text)].into_iter().chain(code))
}

async fn from_python(
    name: Option<&str>,
    file: &Path,
    function: Option<&str>,
    config: &Config,
) -> Result<(String, Bundle), String> {
    let shown = file.display();
    let file = file.canonicalize().map_err(|error| format!("cannot read {shown}: {error}"))?;
    let folder = file.parent().unwrap_or(&file);
    let file_name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    if Language::of_file(&file_name) != Some(Language::Python) {
        return Err(format!("{shown} is not a .py file"));
    }
    let module = project_module(&file, &config.paths.root);
    // An outside package is copied from above its top, so that its own imports keep working.
    let top = folder.ancestors().find(|dir| !dir.join("__init__.py").exists()).unwrap_or(folder);
    let entry = file.strip_prefix(top).unwrap_or(&file).to_string_lossy().into_owned();
    let job = Job {
        language: Language::Python,
        entry: Entry::File(entry.clone()),
        roots: vec![top.to_owned()],
        names: function.map(str::to_owned).into_iter().collect(),
    };
    let report = inspect::all(&[job], &config.environment).await.pop().flatten();
    let report = report.ok_or("reading a function needs python3 on PATH")?;
    if let Some(fault) = &report.syntax_error {
        return Err(format!("{}:{}: {}", fault.file.display(), fault.line, fault.text));
    }
    let Some(signature) = &report.signature else {
        return Err(match (&report.public_functions[..], function) {
            ([], _) => format!("{shown} has no public function"),
            (names, Some(function)) => format!("{shown} has no function `{function}`; it has {}", quoted_list(names)),
            (names, None) => format!("{shown} has {}; choose one as {shown}:{}", quoted_list(names), names[0]),
        });
    };

    let name = name.unwrap_or(&signature.name);
    let mut header = header_of(name, signature);
    let is_secret = |name: &&str| !Environment::reaches_scripts(name) && !Config::is_reserved_variable(name);
    let is_optional = |name: &str| report.variables.iter().all(|read| read.text != name || read.has_default);
    let spell = |name: &str| if is_optional(name) { format!("{name}?") } else { name.to_owned() };
    let secrets: BTreeSet<String> =
        report.variables.iter().map(|read| &*read.text).filter(is_secret).map(spell).collect();
    if !secrets.is_empty() {
        header["secrets"] = json!(secrets);
    }
    header["script"] = match &module {
        Some(module) => json!({"module": module, "function": signature.name}),
        None => json!({"file": entry, "function": signature.name}),
    };
    let mut bundle = Bundle::of_texts([(Bundle::DOCUMENT, &*document(&header, ""))]);
    for source in report.files.iter().filter(|_| module.is_none()) {
        let Ok(path) = source.strip_prefix(top) else { continue };
        let content = std::fs::read(source).map_err(|error| format!("cannot read {}: {error}", source.display()))?;
        bundle.files.push(BundledFile { path: path.to_string_lossy().into_owned(), content, executable: false });
    }
    Ok((name.to_owned(), bundle))
}

fn header_of(name: &str, signature: &Signature) -> Value {
    let mut properties = Object::new();
    let mut required = Vec::new();
    for parameter in &signature.parameters {
        properties.insert(parameter.name.clone(), parameter.schema.clone());
        required.extend(parameter.required.then_some(&parameter.name));
    }
    let description = match &*signature.summary {
        "" => format!("Use when the user asks to {}.", signature.name.replace('_', " ")),
        summary => summary.to_owned(),
    };
    json!({
        "name": name,
        "description": description,
        "parameters": {"type": "object", "properties": properties, "required": required},
    })
}

/// The dotted name of a file in one of the project's own packages, which needs no copying.
fn project_module(file: &Path, project: &Path) -> Option<String> {
    package_roots(project).iter().find_map(|root| {
        let inner = file.strip_prefix(root).ok()?.with_extension("");
        let parts: Vec<&str> =
            inner.iter().filter_map(|part| part.to_str()).filter(|part| *part != "__init__").collect();
        root.join(parts.first()?).join("__init__.py").exists().then(|| parts.join("."))
    })
}
