//! Builds an environment in the cache, once for each set of packages, however many skills or processes want it.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use tokio::process::Command;

use super::needs::{NodePackages, PythonPackages};
use crate::executor::Printed;
use crate::executor::script::command::run_to_exit;
use crate::executor::script::launch::{Launch, Launcher};
use crate::protocol::text::shorten;
use crate::protocol::{Lineage, OnProgress, Progress, Unit};
use crate::skill::Skill;

/// Written last. A folder without it is what an interrupted build left.
pub const READY: &str = ".skilldeck-ready";
const TIMEOUT: Duration = Duration::from_secs(15 * 60);
const LOCK_POLL: Duration = Duration::from_millis(50);
const LINES_TOLD: usize = 6;

pub struct Install<'a> {
    pub launcher: &'a Launcher,
    pub skill: &'a Skill,
    pub lineage: &'a Lineage,
    pub progress: &'a OnProgress,
}

/// One command of a build.
struct Stage {
    program: PathBuf,
    arguments: Vec<String>,
    folder: PathBuf,
}

impl Install<'_> {
    pub async fn python(&self, packages: &PythonPackages, base: &Path) -> Result<PathBuf, String> {
        let PythonPackages { listed, requires_python, folder, requirements, .. } = packages;
        let dir = self.folder_for(
            base,
            &json!([listed, requires_python, requirements, packages.names_files().then_some(folder.to_string_lossy())]),
        );
        let (place, python) = (dir.to_string_lossy(), dir.join("bin/python3"));
        let mut wanted: Vec<&str> = listed.iter().map(String::as_str).collect();
        wanted.extend(["-r", "requirements.txt"].iter().filter(|_| !requirements.is_empty()));
        let stage = |program: &Path, words: &[&[&str]]| Stage {
            program: program.to_owned(),
            arguments: words.concat().into_iter().map(str::to_owned).collect(),
            folder: folder.clone(),
        };
        let stages = match self.launcher.program("uv") {
            Ok(uv) => {
                let interpreter = requires_python.clone().unwrap_or_else(|| base.to_string_lossy().into_owned());
                // The sandbox does not let a script write its packages' bytecode.
                let install = ["pip", "install", "--compile-bytecode", "--python", &python.to_string_lossy()];
                [
                    stage(&uv, &[&["venv", "--no-project", "--python", &interpreter, &place]]),
                    stage(&uv, &[&install, &wanted]),
                ]
            }
            Err(_) => {
                let install = ["-I", "-m", "pip", "install", "--no-input", "--disable-pip-version-check"];
                [stage(base, &[&["-I", "-m", "venv", &place]]), stage(&python, &[&install, &wanted])]
            }
        };
        let what = match () {
            () if packages.is_projects => "the project's requirements.txt".to_owned(),
            () => listed
                .iter()
                .map(String::as_str)
                .chain((!requirements.is_empty()).then_some("requirements.txt"))
                .collect::<Vec<_>>()
                .join(", "),
        };
        self.build(&dir, &what, &[], &stages).await.map(|()| dir.clone())
    }

    /// Node finds packages only in the folders above a script, so the snapshot gets a link to them.
    pub async fn node(&self, packages: &NodePackages, node: &Path, snapshot: &Path) -> Result<PathBuf, String> {
        let NodePackages { listed, manifest, lock_file } = packages;
        let dir = self.folder_for(node, &json!([listed, manifest, lock_file]));
        let install = ["install", "--no-audit", "--no-fund", "--omit=dev", "--loglevel=error", "--install-links"]
            .map(str::to_owned);
        let stage = Stage {
            program: self.launcher.program("npm")?,
            arguments: [&install, &listed[..]].concat(),
            folder: dir.clone(),
        };
        let mut files = vec![("package.json", manifest.to_string())];
        files.extend(lock_file.clone().map(|text| ("package-lock.json", text)));
        let what = if listed.is_empty() { "package.json".to_owned() } else { listed.join(", ") };
        self.build(&dir, &what, &files, &[stage]).await?;

        let (link, target) = (snapshot.with_file_name("node_modules"), dir.join("node_modules"));
        if link.read_link().ok().as_ref() != Some(&target) {
            let beside = link.with_file_name(uuid::Uuid::now_v7().to_string());
            let linked = std::os::unix::fs::symlink(&target, &beside).and_then(|()| std::fs::rename(&beside, &link));
            linked.map_err(|error| format!("cannot write {}: {error}", link.display()))?;
        }
        Ok(dir)
    }

    /// An upgraded interpreter gets new environments, since packages are compiled for one version.
    fn folder_for(&self, interpreter: &Path, packages: &serde_json::Value) -> PathBuf {
        let interpreter = interpreter.canonicalize().unwrap_or_else(|_| interpreter.to_owned());
        let identity =
            format!("{} {:?} {packages}", interpreter.display(), interpreter.metadata().map(|file| file.len()).ok());
        self.launcher.config.paths.cache.join("environments").join(&blake3::hash(identity.as_bytes()).to_hex()[..24])
    }

    async fn build(&self, dir: &Path, what: &str, files: &[(&str, String)], stages: &[Stage]) -> Result<(), String> {
        if dir.join(READY).exists() {
            return Ok(());
        }
        let task = format!("Installing {} for {}", shorten(what, 80), self.skill.name);
        let report = |done: usize| {
            (self.progress)(Progress { task: &task, done: done as u64, total: stages.len() as u64, unit: Unit::Stages })
        };
        let unwritable = |error: io::Error| format!("cannot write {}: {error}", dir.display());
        let work = async {
            let _lock = lock(dir).await.map_err(unwritable)?;
            if dir.join(READY).exists() {
                return Ok(());
            }
            let _finished = OnDrop(|| report(stages.len()));
            let _ = tokio::fs::remove_dir_all(dir).await;
            std::fs::create_dir_all(dir).map_err(unwritable)?;
            files.iter().try_for_each(|(name, text)| std::fs::write(dir.join(name), text)).map_err(unwritable)?;
            for (done, stage) in stages.iter().enumerate() {
                report(done);
                output_of(self.launcher, &stage.program, &stage.arguments, &stage.folder).await?;
            }
            std::fs::write(dir.join(READY), what).map_err(unwritable)
        };
        let built = self.lineage.tree.off_the_clock(tokio::time::timeout(TIMEOUT, work)).await;
        let built = built.unwrap_or_else(|_| Err(format!("it took over {} minutes", TIMEOUT.as_secs() / 60)));
        built.map_err(|fault| format!("cannot install {what}: {fault}"))
    }
}

/// Held until the file is dropped. The system releases it if this process dies.
async fn lock(dir: &Path) -> io::Result<File> {
    std::fs::create_dir_all(dir.parent().unwrap_or(dir))?;
    let file = File::create(dir.with_extension("lock"))?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(std::fs::TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
            Err(std::fs::TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// Runs a program of the user's, with their installers' settings and no skill's secrets. The error is its last words.
pub async fn output_of(
    launcher: &Launcher,
    program: &Path,
    arguments: &[impl AsRef<OsStr>],
    folder: &Path,
) -> Result<String, String> {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).env_clear().envs(launcher.config.environment.for_installers());
    let (mut stdout, mut stderr) = (Printed::default(), Printed::default());
    let launch = Launch { command, temporary: None };
    let status =
        run_to_exit(launcher, launch, String::new(), |bytes| stdout.push(bytes), |bytes| stderr.push(bytes)).await;
    if status.map_err(|failure| failure.error.message)?.success() {
        return Ok(stdout.peek());
    }
    // Debian's `venv` says on stdout which package it lacks.
    let said = Some(stderr.peek()).filter(|said| !said.trim().is_empty()).unwrap_or_else(|| stdout.peek());
    let lines: Vec<&str> = said.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    Err(lines[lines.len().saturating_sub(LINES_TOLD)..].join(" "))
}

/// Takes the progress bar away however the build ends.
struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
