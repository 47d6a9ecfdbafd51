//! Puts one version's files in a folder in place of another's, all in one step.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use tempfile::TempDir;

use super::folder::{Listing, read_document};
use crate::protocol::Bundle;

pub enum Refusal {
    /// The folder does not hold what it was thought to.
    Changed,
    /// Something that is in no version stands at this path, inside the folder.
    InTheWay(PathBuf),
    Failed(io::Error),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Failed(error)
    }
}

pub fn create(dir: &Path, bundle: &Bundle) -> Result<(), Refusal> {
    if dir.symlink_metadata().is_ok() {
        return Err(Refusal::InTheWay(PathBuf::new()));
    }
    let staged = stage(dir, bundle)?;
    Ok(renameat_with(CWD, staged.path(), CWD, dir, RenameFlags::NOREPLACE).map_err(io::Error::from)?)
}

/// What is in no version, such as `.env` or a virtualenv, stays.
pub fn folder(document: &Path, before: &Bundle, after: &Bundle) -> Result<(), Refusal> {
    let (dir, file_name) =
        (document.parent().unwrap_or(document).canonicalize()?, document.file_name().unwrap_or_default());
    let holds_before = |dir: &Path| {
        let document = dir.join(file_name);
        read_document(&document)
            .and_then(|text| Listing::of(&document)?.read(&text))
            .is_ok_and(|found| found.files == before.files)
    };
    if !holds_before(&dir) {
        return Err(Refusal::Changed);
    }
    let mut others = Vec::new();
    find_others(
        &dir,
        Path::new(""),
        &|path| path == file_name || before.files.iter().any(|file| Path::new(&file.path).starts_with(path)),
        &mut others,
    )?;
    let clashes = |other: &&PathBuf| {
        after.files.iter().any(|file| Path::new(&file.path).starts_with(other) || other.starts_with(&file.path))
    };
    if let Some(other) = others.iter().find(clashes) {
        return Err(Refusal::InTheWay(other.clone()));
    }

    let mut staged = stage(&dir, after)?;
    let exchange =
        |staged: &TempDir| renameat_with(CWD, staged.path(), CWD, &dir, RenameFlags::EXCHANGE).map_err(io::Error::from);
    exchange(&staged)?;
    // From here on the temporary folder is the user's own, and a failure must leave it be.
    staged.disable_cleanup(true);
    if !holds_before(staged.path()) {
        exchange(&staged)?;
        staged.disable_cleanup(false);
        return Err(Refusal::Changed);
    }
    for other in others {
        std::fs::create_dir_all(dir.join(&other).parent().unwrap_or(&dir))?;
        std::fs::rename(staged.path().join(&other), dir.join(&other))?;
    }
    staged.disable_cleanup(false);
    Ok(())
}

/// A hidden folder beside `dir`, with the files of `bundle` on disk. Each keeps the permissions that it has in `dir`.
fn stage(dir: &Path, bundle: &Bundle) -> io::Result<TempDir> {
    let parent = dir.parent().unwrap_or(dir);
    std::fs::create_dir_all(parent)?;
    let staged = tempfile::Builder::new().prefix(".skilldeck-").tempdir_in(parent)?;
    if let Ok(existing) = dir.metadata() {
        std::fs::set_permissions(staged.path(), existing.permissions())?;
    }
    for file in &bundle.files {
        let path = staged.path().join(&file.path);
        std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
        let mut written = std::fs::File::create_new(&path)?;
        let mode = dir
            .join(&file.path)
            .metadata()
            .ok()
            .filter(|it| it.is_file())
            .map_or_else(|| written.metadata(), Ok)?
            .permissions()
            .mode();
        let runs = if file.executable { (mode & 0o444) >> 2 } else { 0 };
        written.set_permissions(PermissionsExt::from_mode(mode & 0o666 | runs))?;
        written.write_all(&file.content)?;
        written.sync_all()?;
    }
    Ok(staged)
}

/// The topmost entries that are not in the version, nor lead to anything that is. An empty folder is not worth keeping.
fn find_others(
    root: &Path,
    inner: &Path,
    is_versioned: &dyn Fn(&Path) -> bool,
    others: &mut Vec<PathBuf>,
) -> io::Result<()> {
    for entry in std::fs::read_dir(root.join(inner))? {
        let entry = entry?;
        let (path, is_dir) = (inner.join(entry.file_name()), entry.file_type()?.is_dir());
        match is_versioned(&path) {
            true if is_dir => find_others(root, &path, is_versioned, others)?,
            false if !is_dir || std::fs::read_dir(entry.path())?.next().is_some() => others.push(path),
            _ => {}
        }
    }
    Ok(())
}
