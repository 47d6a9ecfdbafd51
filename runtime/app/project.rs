//! Finding a project, and starting one.

use std::fs::OpenOptions;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};

use super::Error;
use crate::config::{CONFIG_FILE, Paths};
use crate::protocol::{Bundle, BundledFile};
use crate::skill::edit::temporary_beside;
use crate::skill::folder::is_left_out;

static STARTER_SKILLS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/skills");
const STARTER_CONFIG: &str = include_str!("../../config.toml");
pub const WORKFLOW_FILE: &str = ".github/workflows/skilldeck.yml";
const IGNORED_BY_GIT: [&str; 2] = [".env", ".skilldeck/"];

/// The `config.toml` of the project around the current folder. Outside any project it is that of the
/// user's own, which is made with the starter skills the first time.
pub fn locate_config() -> Result<PathBuf, Error> {
    if let Some(file) = Paths::find_project() {
        return Ok(file);
    }
    let home = Paths::user_home()?;
    if !home.join(CONFIG_FILE).exists() {
        init_project(&home, false)?;
    }
    Ok(home.join(CONFIG_FILE))
}

#[derive(Debug, Default, serde::Serialize)]
pub struct Initialised {
    pub created: Vec<PathBuf>,
    /// What was there already, and was left as it was.
    pub kept: Vec<PathBuf>,
}

/// Writes a config, the starter skills and a suite for them into `dir`, and if asked a GitHub Actions
/// job that runs the evals. Nothing that exists is overwritten.
pub fn init_project(dir: &Path, github_actions: bool) -> Result<Initialised, Error> {
    let mut done = Initialised::default();
    let mut add = |bundle: Bundle, inside: &Path, mark: PathBuf| -> Result<(), Error> {
        if mark.exists() {
            done.kept.push(mark);
        } else {
            write_new_files(&bundle, inside)?;
            done.created.push(mark);
        }
        Ok(())
    };
    let skills = dir.join("skills");
    for starter in STARTER_SKILLS.dirs().filter(|starter| starter.contains(starter.path().join(Bundle::DOCUMENT))) {
        add(bundle_of(starter), &skills, skills.join(starter.path()))?;
    }
    let suite = [
        ("baseline/starter.json", include_str!("templates/baseline.json")),
        ("starter.yaml", include_str!("templates/starter.yaml")),
    ];
    add(Bundle::of_texts(suite), &dir.join("eval"), dir.join("eval/starter.yaml"))?;
    if github_actions {
        let job = include_str!("templates/workflow.yml").replace("VERSION", env!("CARGO_PKG_VERSION"));
        add(Bundle::of_texts([(WORKFLOW_FILE, &*job)]), dir, dir.join(WORKFLOW_FILE))?;
    }
    // The config comes last: it is what says that the project is whole.
    add(Bundle::of_texts([(CONFIG_FILE, STARTER_CONFIG)]), dir, dir.join(CONFIG_FILE))?;
    let workspace = dir.join("workspace");
    std::fs::create_dir_all(&workspace).map_err(|cause| Error::file(workspace, cause))?;
    let ignore_file = dir.join(".gitignore");
    keep_out_of_git(&ignore_file).map_err(|cause| Error::file(ignore_file, cause))?;
    Ok(done)
}

fn bundle_of(dir: &Dir<'_>) -> Bundle {
    let wanted = |entry: &&DirEntry<'_>| !is_left_out(&entry.path().file_name().unwrap_or_default().to_string_lossy());
    let files = dir.entries().iter().filter(wanted).flat_map(|entry| match entry {
        DirEntry::Dir(inner) => bundle_of(inner).files,
        DirEntry::File(file) => vec![BundledFile {
            path: file.path().to_string_lossy().into_owned(),
            content: file.contents().into(),
            executable: false,
        }],
    });
    Bundle { files: files.collect() }
}

/// Each file appears whole, and one that exists by then is left alone. SKILL.md comes last, so that
/// an open chat never sees half of a skill.
pub(super) fn write_new_files(bundle: &Bundle, dir: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut files: Vec<&BundledFile> = bundle.files.iter().collect();
    files.sort_by_key(|file| file.path.ends_with(Bundle::DOCUMENT));
    let write = |file: &BundledFile| {
        let path = dir.join(&file.path);
        create(&path, &file.content).map_err(|cause| Error::file(&path, cause))?;
        Ok(path)
    };
    files.into_iter().map(write).collect()
}

fn create(path: &Path, content: &[u8]) -> std::io::Result<()> {
    let mut file = temporary_beside(path)?;
    file.write_all(content)?;
    match file.persist_noclobber(path) {
        Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error),
        _ => Ok(()),
    }
}

pub(super) fn keep_out_of_git(ignore_file: &Path) -> std::io::Result<()> {
    let existing = std::fs::read(ignore_file).unwrap_or_default();
    let existing = String::from_utf8_lossy(&existing);
    let is_listed = |entry: &str| existing.lines().any(|line| line.trim().trim_matches('/') == entry.trim_matches('/'));
    let missing: String =
        IGNORED_BY_GIT.iter().filter(|entry| !is_listed(entry)).flat_map(|entry| [entry, "\n"]).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let gap = if existing.is_empty() || existing.ends_with('\n') { "" } else { "\n" };
    write!(OpenOptions::new().create(true).append(true).open(ignore_file)?, "{gap}{missing}")
}
