//! Versions of a skill, as the store keeps them.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

/// Names one version of a skill.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum VersionRef {
    Number(u32),
    /// The `version` key, or the name of a `v1.2.0` folder.
    Label(String),
}

impl From<&str> for VersionRef {
    fn from(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::Label(text.to_owned()), Self::Number)
    }
}

impl fmt::Display for VersionRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Label(label) => label.fmt(f),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct VersionInfo {
    pub number: u32,
    pub label: Option<String>,
    pub digest: String,
    pub created_at: Timestamp,
}

#[derive(Clone, Debug)]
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
    /// `None` for a native skill.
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
