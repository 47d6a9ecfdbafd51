//! Writes a stored version back to its skill's folder, and takes a folder away.

use std::path::{Path, PathBuf};

use super::{Registry, Version, blocking, folder_key};
use crate::config::Paths;
use crate::protocol::{Bundle, CallError, Deed, ErrorCode};
use crate::skill::replace::{self, Refusal};

impl Registry {
    /// The label that a folder such as `name/v1.2.0/` gives to whatever it holds.
    pub async fn folder_label(&self, name: &str) -> Option<String> {
        let path = self.catalog().get(name)?.path.clone()?;
        self.settled.lock().await.get(&path)?.found.label.clone()
    }

    /// Makes version `number` the one that serves, unless the folder no longer holds `replaced`.
    pub async fn publish(
        &self,
        name: &str,
        number: u32,
        replaced: Option<&Version>,
        deed: Deed,
    ) -> Result<(), CallError> {
        // The watcher must not take the new files for an edit by hand.
        let no_refresh = self.settled.lock().await;
        let mut after = self.store.bundle(name, number).await.map_err(internal)?;
        let (dir, written) = match replaced {
            Some(serving) => {
                let document = serving.path.clone().ok_or_else(|| built_in(name))?;
                let dir = self.own_folder(document.parent().unwrap_or(&document))?;
                let mut before = self.store.bundle(name, serving.number).await.map_err(internal)?;
                leave_package_out(serving, &dir, &mut before, &mut after)?;
                (dir, blocking(move || replace::folder(&document, &before, &after)).await)
            }
            None => {
                let parent =
                    self.config.skill_dirs.first().ok_or_else(|| conflict("[skills] `dirs` is empty".into()))?;
                let dir = parent.path.join(name);
                (dir.clone(), blocking(move || replace::create(&dir, &after)).await)
            }
        };
        let shown = Paths::shown(&dir).display();
        written.map_err(|refusal| match refusal {
            Refusal::Changed => conflict(format!(
                "{shown} has changes that are in no version, so nothing was written; mend or undo them first"
            )),
            Refusal::InTheWay(path) => {
                conflict(format!("{} is in the way, so nothing was written", Paths::shown(&dir.join(path)).display()))
            }
            Refusal::Failed(cause) => internal(format!("cannot write {shown}: {cause}")),
        })?;
        self.store.publish(folder_key(&self.config, &dir), name.to_owned(), number, deed).await.map_err(internal)?;
        drop(no_refresh);
        self.refresh().await.map(drop).map_err(internal)
    }

    /// The folder is moved, not deleted, since it may hold files that are in no version. Returns where it went.
    pub async fn remove(&self, serving: &Version) -> Result<PathBuf, CallError> {
        let (name, settled) = (&serving.skill.name, self.settled.lock().await);
        let folder = serving.path.as_ref().and_then(|path| settled.get(path)).ok_or_else(|| built_in(name))?;
        let home = self.own_folder(folder.found.home())?;
        let (bin, kept_as) =
            (self.config.paths.state.join("deleted"), format!("{name}-{}", jiff::Timestamp::now().as_millisecond()));
        let move_to = |place: PathBuf| std::fs::rename(&home, &place).map(|()| place);
        let moved =
            std::fs::create_dir_all(&bin).and_then(|()| move_to(bin.join(&kept_as))).or_else(|error| {
                match error.kind() {
                    std::io::ErrorKind::CrossesDevices => {
                        move_to(home.with_file_name(format!(".skilldeck-deleted-{kept_as}")))
                    }
                    _ => Err(error),
                }
            });
        moved.map_err(|cause| internal(format!("cannot move {}: {cause}", Paths::shown(&home).display())))
    }

    fn own_folder(&self, dir: &Path) -> Result<PathBuf, CallError> {
        let mut shared = self.config.skill_dirs.iter().map(|dir| &dir.path).chain([&self.config.paths.root]);
        match shared.any(|shared| shared.starts_with(dir)) {
            true => Err(conflict(format!(
                "{} is more than one skill's folder; move the skill into one of its own",
                dir.display()
            ))),
            false => Ok(dir.to_owned()),
        }
    }
}

/// A package of the project is part of each version, but is not the skill's to write.
fn leave_package_out(serving: &Version, dir: &Path, before: &mut Bundle, after: &mut Bundle) -> Result<(), CallError> {
    let is_own = |package: &&str| dir.join(package).exists() || dir.join(format!("{package}.py")).exists();
    let Some(package) = serving.skill.package().filter(|package| !is_own(package)) else { return Ok(()) };
    let take = |bundle: &mut Bundle| -> Vec<_> {
        let is_inside =
            |path: &str| path.strip_prefix(package).is_some_and(|rest| rest == ".py" || rest.starts_with('/'));
        bundle.files.extract_if(.., |file| is_inside(&file.path)).collect()
    };
    match (take(before), take(after)) {
        (now, wanted) if now == wanted || wanted.is_empty() => Ok(()),
        _ => Err(conflict(format!(
            "that version has other code in the project's package `{package}`, which Skilldeck does not write; change the package itself, or pin the version"
        ))),
    }
}

fn built_in(name: &str) -> CallError {
    conflict(format!("`{name}` is built into the program and has no folder"))
}

fn conflict(message: String) -> CallError {
    CallError::new(ErrorCode::Conflict, message)
}

fn internal(error: impl ToString) -> CallError {
    CallError::new(ErrorCode::Internal, error.to_string())
}
