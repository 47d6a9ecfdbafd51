//! The interpreter and the packages that a script runs with.

mod install;
mod needs;

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use install::Install;
use needs::Needs;
pub use needs::are_declared;

use super::Failure;
use super::launch::Launcher;
use crate::protocol::{ErrorCode, Lineage, OnProgress};
use crate::skill::{Language, Run, Skill};

#[derive(Default)]
pub struct Toolchain {
    /// Warm workers are kept by this.
    pub id: u64,
    pub interpreters: Vec<PathBuf>,
    /// These come first on PATH.
    pub folders: Vec<PathBuf>,
    pub virtualenv: Option<PathBuf>,
    /// The environments that were built for it.
    pub packages: Vec<PathBuf>,
    python: Option<PathBuf>,
    node: Option<PathBuf>,
    uses_project_requirements: bool,
    /// It is made again when one of these files appears, changes or goes.
    watched: Vec<(PathBuf, Option<SystemTime>)>,
}

impl Toolchain {
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        let interpreter = match name {
            "python" | "python3" => self.python.clone(),
            "node" => self.node.clone(),
            _ => None,
        };
        interpreter.or_else(|| self.folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file()))
    }

    pub fn advice_on_missing(&self, module: &str) -> String {
        let name = if module.starts_with('@') { module } else { module.split(['.', '/']).next().unwrap_or(module) };
        let or_project = if self.uses_project_requirements { ", or to the project's requirements.txt" } else { "" };
        format!("add the package that has `{name}` to `script.dependencies` in SKILL.md{or_project}")
    }
}

pub struct Toolchains {
    progress: OnProgress,
    /// By snapshot, and by file for an instruction skill.
    made: Mutex<HashMap<PathBuf, Arc<Toolchain>>>,
    count: AtomicU64,
    /// Python's and Node's own programs, behind any version manager.
    interpreters: [OnceCell<PathBuf>; 2],
}

impl Toolchains {
    pub fn new(progress: OnProgress) -> Self {
        Self { progress, made: Mutex::default(), count: AtomicU64::new(0), interpreters: Default::default() }
    }

    pub async fn get(
        &self,
        launcher: &Launcher,
        skill: &Skill,
        snapshot: &Path,
        bundled: Option<&str>,
        lineage: &Lineage,
    ) -> Result<Arc<Toolchain>, Failure> {
        let key = snapshot.join(bundled.unwrap_or_default());
        let known = self.made.lock().get(&key).cloned();
        if let Some(toolchain) = known.filter(|known| known.watched.iter().all(|(file, time)| modified(file) == *time))
        {
            return Ok(toolchain);
        }
        let not_ready = |reason| Failure::new(ErrorCode::NotReady, format!("`{}` is not ready: {reason}", skill.name));
        let made = self.make(launcher, skill, snapshot, bundled, lineage).await.map_err(not_ready)?;
        // Calls that came together must share one, or their workers could not be reused.
        let mut all = self.made.lock();
        let same = all.get(&key).filter(|other| other.watched == made.watched).cloned();
        Ok(same.unwrap_or_else(|| all.entry(key).insert_entry(made.into()).get().clone()))
    }

    async fn make(
        &self,
        launcher: &Launcher,
        skill: &Skill,
        snapshot: &Path,
        bundled: Option<&str>,
        lineage: &Lineage,
    ) -> Result<Toolchain, String> {
        let needs = Needs::of(skill, snapshot, bundled, &launcher.config.paths.root)?;
        let mut made = Toolchain {
            id: self.count.fetch_add(1, Ordering::Relaxed),
            uses_project_requirements: needs.python.as_ref().is_some_and(|python| python.is_projects),
            watched: needs.project_files.iter().map(|file| (file.clone(), modified(file))).collect(),
            ..Toolchain::default()
        };
        // A command may start either language, and must find it without a version manager's help.
        let is_wanted = |language| !matches!(&skill.run, Run::Function(function) if function.language != language);
        for (language, slot) in [(Language::Python, &mut made.python), (Language::JavaScript, &mut made.node)] {
            if is_wanted(language) && (launcher.interpreter(language).is_ok() || needs.has_packages(language)) {
                match self.interpreter(launcher, language).await {
                    Err(reason) if needs.language == Some(language) || needs.has_packages(language) => {
                        return Err(reason);
                    }
                    found => *slot = found.ok(),
                }
            }
        }
        let install = Install { launcher, skill, lineage, progress: &self.progress };
        if let Some((packages, base)) = needs.python.as_ref().zip(made.python.clone()) {
            let dir = install.python(packages, &base).await?;
            made.python = Some(dir.join("bin/python3"));
            made.packages.extend([made.virtualenv.insert(dir).clone()]);
        }
        if let Some((packages, node)) = needs.node.as_ref().zip(made.node.as_ref()) {
            let dir = install.node(packages, node, snapshot).await?;
            made.folders.push(dir.join("node_modules/.bin"));
            made.packages.push(dir);
        }
        made.interpreters = made.python.iter().chain(&made.node).cloned().collect();
        // A folder that is on PATH already keeps its place, or /usr/bin would hide what the user put before it.
        let on_path: Vec<PathBuf> =
            std::env::split_paths(launcher.config.environment.get("PATH").unwrap_or_default()).collect();
        let is_found_first = |program: &&PathBuf| {
            on_path.iter().map(|dir| dir.join(program.file_name().unwrap_or_default())).find(|it| it.is_file()).as_ref()
                == Some(*program)
        };
        made.folders.extend(
            made.interpreters
                .iter()
                .filter(|program| !is_found_first(program))
                .filter_map(|program| program.parent())
                .map(Path::to_owned),
        );
        let marks = made.packages.iter().map(|dir| dir.join(install::READY));
        made.watched.extend(marks.map(|mark| (modified(&mark), mark)).map(|(time, mark)| (mark, time)));
        Ok(made)
    }

    /// A version manager's shim is asked where it leads, since it could not do its work in the sandbox.
    async fn interpreter(&self, launcher: &Launcher, language: Language) -> Result<PathBuf, String> {
        let find = async || {
            let program = launcher.interpreter(language)?;
            if !is_shim(&program) {
                return Ok(program);
            }
            let question: &[&str] = match language {
                Language::Python => &["-I", "-c", "import sys; print(sys.executable)"],
                Language::JavaScript => &["-p", "process.execPath"],
            };
            let answer = install::output_of(launcher, &program, question, &launcher.config.paths.root).await;
            answer
                .map(|path| PathBuf::from(path.trim()))
                .map_err(|fault| format!("{} does not start: {fault}", program.display()))
        };
        self.interpreters[usize::from(language == Language::JavaScript)].get_or_try_init(find).await.cloned()
    }
}

/// Why the skill's packages could not be installed here.
pub fn installer(launcher: &Launcher, skill: &Skill) -> Result<(), String> {
    match !skill.surroundings.dependencies.is_empty() && needs::language_of_dependencies(skill) == Language::JavaScript
    {
        true => launcher.program("npm").map(drop),
        false => Ok(()),
    }
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|file| file.modified()).ok()
}

/// A script, or a link to a program of another name.
fn is_shim(program: &Path) -> bool {
    let mut start = [0; 2];
    let is_script =
        std::fs::File::open(program).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!";
    let target = program.canonicalize().unwrap_or_default();
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    is_script || !["python", "pypy", "node"].iter().any(|start| name.starts_with(start))
}
