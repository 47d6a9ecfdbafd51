//! Which packages a script asks for, in SKILL.md, a PEP 723 header, requirements.txt or package.json.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::skill::{Entry, Language, Run, Skill};

const REQUIREMENTS: &str = "requirements.txt";
const MANIFEST: &str = "package.json";
const MAX_INCLUDED_FILES: usize = 32;

pub struct Needs {
    /// Of the program that is started, if that is known.
    pub language: Option<Language>,
    pub python: Option<PythonPackages>,
    pub node: Option<NodePackages>,
    /// The files outside the snapshot on which this depends, there or not.
    pub project_files: Vec<PathBuf>,
}

pub struct PythonPackages {
    pub listed: Vec<String>,
    pub requires_python: Option<String>,
    /// Where relative paths start, and where requirements.txt is.
    pub folder: PathBuf,
    /// With the files that it includes. Empty if there is none.
    pub requirements: String,
    pub is_projects: bool,
}

pub struct NodePackages {
    pub listed: Vec<String>,
    /// Only what says which packages to install, so that no script of the skill's own runs unconfined.
    pub manifest: Value,
    pub lock_file: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Header {
    dependencies: Vec<String>,
    requires_python: Option<String>,
}

impl Needs {
    pub fn of(skill: &Skill, snapshot: &Path, bundled: Option<&str>, project: &Path) -> Result<Self, String> {
        let (language, file) = entry(skill, bundled);
        let declared = |language| match language_of_dependencies(skill) == language {
            true => skill.surroundings.dependencies.clone(),
            false => Vec::new(),
        };
        let mut needs = Self { language, python: None, node: None, project_files: Vec::new() };
        if language != Some(Language::JavaScript) {
            let source =
                file.filter(|_| language == Some(Language::Python)).and_then(|file| read(&snapshot.join(file)));
            let header = header_of(&source.unwrap_or_default())
                .map_err(|fault| format!("its `# /// script` header is not valid: {fault}"))?;
            let mut python = PythonPackages {
                listed: [declared(Language::Python), header.dependencies].concat(),
                requires_python: header.requires_python,
                folder: snapshot.to_owned(),
                requirements: requirements_in(snapshot, &mut Vec::new()),
                is_projects: false,
            };
            if let Some(option) = python.listed.iter().find(|package| package.starts_with('-')) {
                return Err(format!("`{option}` is not a package"));
            }
            if python.is_empty() && language == Some(Language::Python) {
                python.requirements = requirements_in(project, &mut needs.project_files);
                (python.folder, python.is_projects) = (project.to_owned(), true);
            }
            needs.python = Some(python).filter(|python| !python.is_empty());
        }
        if language != Some(Language::Python) {
            let written: Value = read(&snapshot.join(MANIFEST))
                .map_or(Ok(Value::Null), |text| serde_json::from_str(&text))
                .map_err(|error| format!("its {MANIFEST} is not JSON: {error}"))?;
            let part = |key: &'static str| {
                Some((key, written.get(key).filter(|it| it.as_object().is_some_and(|it| !it.is_empty()))?.clone()))
            };
            let manifest: Value =
                ["dependencies", "optionalDependencies", "overrides"].into_iter().filter_map(part).collect();
            let node = NodePackages {
                listed: declared(Language::JavaScript),
                lock_file: read(&snapshot.join("package-lock.json")),
                manifest,
            };
            needs.node =
                Some(node).filter(|node| !node.listed.is_empty() || node.manifest.get("dependencies").is_some());
        }
        Ok(needs)
    }

    pub fn has_packages(&self, language: Language) -> bool {
        if language == Language::Python { self.python.is_some() } else { self.node.is_some() }
    }
}

impl PythonPackages {
    fn is_empty(&self) -> bool {
        self.listed.is_empty() && self.requirements.is_empty()
    }

    /// Whether the same words could mean other files in another folder.
    pub fn names_files(&self) -> bool {
        let is_relative = |word: &str| {
            word.starts_with('.')
                || (word.contains('/') && !word.starts_with('/') && !word.contains("://"))
                || word.ends_with(".whl")
                || matches!(word, "-f" | "--find-links")
        };
        self.listed.iter().chain([&self.requirements]).flat_map(|text| text.split_whitespace()).any(is_relative)
    }
}

pub fn are_declared(skill: &Skill) -> bool {
    !skill.surroundings.dependencies.is_empty()
        || skill.files.iter().any(|file| file == REQUIREMENTS || file == MANIFEST)
}

/// Never both: one name is a different package in each registry.
pub fn language_of_dependencies(skill: &Skill) -> Language {
    let has = |language| skill.files.iter().any(|file| Language::of_file(file) == Some(language));
    let of_files =
        if has(Language::JavaScript) && !has(Language::Python) { Language::JavaScript } else { Language::Python };
    entry(skill, None).0.unwrap_or(of_files)
}

/// The language and the file that a call starts.
fn entry<'a>(skill: &'a Skill, bundled: Option<&'a str>) -> (Option<Language>, Option<&'a str>) {
    let of_program = |word: &str| match word.rsplit('/').next() {
        Some("node" | "npx") => Some(Language::JavaScript),
        name => name.filter(|name| name.starts_with("python")).map(|_| Language::Python),
    };
    match &skill.run {
        Run::Function(function) => match &function.entry {
            Entry::File(file) => (Some(function.language), Some(file)),
            Entry::Module(_) => (Some(function.language), None),
        },
        Run::Command(words) => {
            let file = words.iter().map(String::as_str).find(|word| Language::of_file(word).is_some());
            (of_program(&words[0]).or_else(|| Language::of_file(&words[0])), file)
        }
        _ => (bundled.and_then(Language::of_file), bundled),
    }
}

/// PowerShell's `pip freeze >` writes UTF-16, which pip reads by its byte-order mark.
fn read(file: &Path) -> Option<String> {
    std::fs::read(file).ok().map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The lines that count, of requirements.txt and of the files that it includes. `files` gets the path of each.
fn requirements_in(folder: &Path, files: &mut Vec<PathBuf>) -> String {
    let mut lines = Vec::new();
    let mut waiting = vec![folder.join(REQUIREMENTS)];
    while let Some(file) = waiting.pop().filter(|_| files.len() < MAX_INCLUDED_FILES) {
        let text = read(&file).unwrap_or_default();
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let included =
                ["-r ", "-c ", "--requirement ", "--constraint "].iter().find_map(|option| line.strip_prefix(option));
            waiting.extend(included.map(|name| file.with_file_name(name.trim())));
            lines.push(line.to_owned());
        }
        files.push(file);
    }
    lines.join("\n")
}

fn header_of(source: &str) -> Result<Header, String> {
    let block = source.lines().map(str::trim_end).skip_while(|line| *line != "# /// script").skip(1);
    let lines: Vec<&str> = block.take_while(|line| *line != "# ///").map_while(|line| line.strip_prefix('#')).collect();
    toml::from_str(&lines.join("\n")).map_err(|error| error.message().to_owned())
}
