//! Versions of a skill, as the store keeps them.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use strum::{Display, EnumString};

/// Names one version of a skill.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum VersionRef {
    Number(u32),
    /// The `version` key, or the name of a `v1.2.0` folder.
    Label(String),
    /// The one that a model was offered, or the canary that stands in for it.
    Offered(u32),
    /// The skill's open draft.
    Draft,
}

impl VersionRef {
    pub(crate) fn exact(self) -> Self {
        if let Self::Offered(number) = self { Self::Number(number) } else { self }
    }
}

impl From<&str> for VersionRef {
    fn from(text: &str) -> Self {
        match text {
            "draft" => Self::Draft,
            _ => text.parse().map_or_else(|_| Self::Label(text.to_owned()), Self::Number),
        }
    }
}

impl fmt::Display for VersionRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) | Self::Offered(number) => number.fmt(f),
            Self::Draft => f.write_str("draft"),
            Self::Label(label) => label.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum VersionStatus {
    Draft,
    Tested,
    Approved,
    /// It never runs again.
    Revoked,
}

impl VersionStatus {
    pub fn is_draft(self) -> bool {
        matches!(self, Self::Draft | Self::Tested)
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct VersionInfo {
    pub number: u32,
    pub label: Option<String>,
    pub digest: String,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    pub author: String,
    pub status: VersionStatus,
    pub approved_by: Option<String>,
    /// For a draft: the version that was serving when work on it began.
    pub base: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BundledFile {
    /// Relative to the skill's folder, with `/` between the parts.
    pub path: String,
    pub content: Vec<u8>,
    pub executable: bool,
}

/// Every file of one version, sorted by path.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bundle {
    pub files: Vec<BundledFile>,
}

impl Bundle {
    /// The skill's own file has this path in a bundle, whatever its case on disk.
    pub const DOCUMENT: &str = "SKILL.md";

    pub fn of_texts<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let file =
            |(path, text): (&str, &str)| BundledFile { path: path.to_owned(), content: text.into(), executable: false };
        Self { files: files.into_iter().map(file).collect() }
    }

    pub fn get(&self, path: &str) -> Option<&[u8]> {
        self.files.iter().find(|file| file.path == path).map(|file| &*file.content)
    }

    pub fn document(&self) -> &str {
        self.get(Self::DOCUMENT).and_then(|bytes| std::str::from_utf8(bytes).ok()).unwrap_or_default()
    }

    /// Every file but SKILL.md.
    pub fn other_paths(&self) -> Vec<String> {
        self.files.iter().map(|file| file.path.clone()).filter(|path| path != Self::DOCUMENT).collect()
    }

    /// Adds, replaces or removes a file. One that was executable stays so.
    pub fn set(&mut self, path: &str, content: Option<Vec<u8>>) {
        match (self.files.binary_search_by(|file| (*file.path).cmp(path)), content) {
            (Ok(at), Some(content)) => self.files[at].content = content,
            (Ok(at), None) => drop(self.files.remove(at)),
            (Err(at), Some(content)) => {
                self.files.insert(at, BundledFile { path: path.to_owned(), content, executable: false })
            }
            (Err(_), None) => {}
        }
    }

    /// The label counts, so that two version folders with the same files stay two versions.
    pub fn digest(&self, label: Option<&str>) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(blake3::hash(label.unwrap_or_default().as_bytes()).as_bytes());
        for file in &self.files {
            hasher.update(blake3::hash(file.path.as_bytes()).as_bytes());
            hasher.update(blake3::hash(&file.content).as_bytes());
            hasher.update(&[file.executable.into()]);
        }
        hasher.finalize().to_hex().to_string()
    }
}

/// A folder's files, on their way into the store.
#[derive(Debug)]
pub(crate) struct Import {
    /// `None` for a native skill or a draft.
    pub folder: Option<String>,
    pub fingerprint: Option<String>,
    pub skill: String,
    pub label: Option<String>,
    pub digest: String,
    pub bundle: Bundle,
}

/// The last good version that a folder held.
#[derive(Clone, Debug)]
pub(crate) struct FolderRecord {
    /// Sizes and times of its files; `None` when they were too fresh to trust.
    pub fingerprint: Option<String>,
    pub skill: String,
    pub number: u32,
    pub digest: String,
}
