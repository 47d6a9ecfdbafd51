//! What an author does to skills: scaffold, check, and set a key.

use std::path::{Path, PathBuf};

use super::project::write_new_files;
use super::{Error, Runtime};
use crate::agent::{Scope, Selector};
use crate::config::{CONFIG_FILE, Paths};
use crate::protocol::{CallError, ErrorCode, Problem, SideEffect};
use crate::registry::{Catalog, Version};
use crate::router::Lessons;
use crate::skill::inspect::{self, Job};
use crate::skill::scaffold::{self, Template};
use crate::skill::workflow::{Action, Step};
use crate::skill::{Remark, Run, check, edit, wiring};

impl Runtime {
    /// Writes a new skill into the first skills directory, and returns its name and files. A skill
    /// made from a function takes the function's name if it is given none.
    pub async fn new_skill(&self, name: Option<&str>, template: &Template) -> Result<(String, Vec<PathBuf>), Error> {
        let (name, bundle) = scaffold::files(name, template, self.config()).await.map_err(Error::Invalid)?;
        if let Some(existing) = self.catalog().get(&name) {
            let place = existing
                .path
                .as_deref()
                .map_or_else(|| "the program".into(), |path| Paths::shown(path).display().to_string());
            return Err(Error::Invalid(format!("there is already a skill named `{name}`, in {place}")));
        }
        let parent =
            self.config().skill_dirs.first().ok_or_else(|| Error::Invalid("[skills] `dirs` is empty".into()))?;
        let dir = parent.path.join(&name);
        if dir.exists() {
            return Err(Error::Invalid(format!("{} already exists", Paths::shown(&dir).display())));
        }
        Ok((name, write_new_files(&bundle, &dir)?))
    }

    pub async fn set_side_effect(&self, name: &str, side_effect: SideEffect) -> Result<(), Error> {
        self.refresh().await?;
        self.set_keys(name, &[("side_effect", Some(&side_effect.to_string()))]).await
    }

    pub(super) async fn set_keys(&self, name: &str, keys: &[(&str, Option<&str>)]) -> Result<(), Error> {
        let path = self.editable_path(&*self.skill(name)?)?;
        edit::set_keys(&path, keys).map_err(|cause| Error::file(Paths::shown(&path), cause))?;
        self.refresh().await.map(drop)
    }

    /// An edit to a broken folder would not take effect, however well it was written.
    pub(super) fn editable_path(&self, version: &Version) -> Result<PathBuf, Error> {
        let (name, catalog) = (&version.skill.name, self.catalog());
        if let Some(problem) =
            catalog.problems().iter().find(|problem| problem.skill == *name && problem.still_serving.is_some())
        {
            let message = format!(
                "{}: mend line {} first: {}",
                Paths::shown(&problem.path).display(),
                problem.line,
                problem.message
            );
            return Err(CallError::new(ErrorCode::Conflict, message).into());
        }
        version
            .path
            .clone()
            .ok_or_else(|| Error::Invalid(format!("`{name}` is built into the program and has no SKILL.md")))
    }

    /// Everything that is wrong with the skills, or with the `only` ones if any are named. It reads
    /// their code and runs none of it.
    pub async fn check(&self, only: &[String]) -> Result<Vec<Problem>, Error> {
        let catalog = self.catalog();
        let mut names = Vec::new();
        for name in only {
            let has_problem = catalog.problems().iter().any(|problem| problem.skill == *name);
            names.push(if has_problem { name.clone() } else { self.skill(name)?.skill.name.clone() });
        }
        let wanted = |name: &String| only.is_empty() || names.contains(name);
        let mut problems: Vec<Problem> =
            catalog.problems().iter().filter(|problem| wanted(&problem.skill)).cloned().collect();

        let (mut jobs, mut inspected) = (Vec::new(), Vec::new());
        for (version, path) in catalog.versions().iter().filter_map(|version| Some((version, version.path.as_deref()?)))
        {
            let skill = &version.skill;
            if !wanted(&skill.name) {
                continue;
            }
            problems.extend(self.faults_of(version, &catalog, path));
            if let Run::Function(function) = &skill.run {
                jobs.push(Job::new(function, path.parent().unwrap_or(path), &self.config().paths.root));
                inspected.push(skill);
            }
        }
        let reports = inspect::all(&jobs, &self.config().environment).await;
        problems.extend(
            inspected
                .into_iter()
                .zip(reports)
                .filter_map(|(skill, report)| Some(check::code(skill, &report?)))
                .flatten(),
        );
        problems.extend(self.confusable(wanted).await);
        if only.is_empty() {
            problems.extend(self.agent_faults());
        }
        let config = &self.config().paths.config;
        problems.extend(self.sandbox_gaps().map(|gaps| Remark::note(1, gaps).at("", config)));
        problems.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
        Ok(problems)
    }

    /// Those that can be found without reading its code. A skill that is out of service need not be ready.
    pub(super) fn faults_of(&self, version: &Version, catalog: &Catalog, path: &Path) -> Vec<Problem> {
        let skill = &version.skill;
        let called = |step: &Step| match &step.action {
            Action::Call { target, .. } => catalog.called_by(target).ok().map(|version| &version.skill),
            _ => None,
        };
        let unready = self
            .readiness(version)
            .err()
            .filter(|_| skill.enabled)
            .map(|reason| check::not_ready(skill, path, &reason));
        check::declaration(skill, path).into_iter().chain(wiring::faults(skill, path, called)).chain(unready).collect()
    }

    /// Advice, since two skills may be alike on purpose.
    async fn confusable(&self, wanted: impl Fn(&String) -> bool) -> Vec<Problem> {
        let offerable = self.catalog().filtered(|version| Scope::default().exclusion(&version.skill).is_none());
        let selector = Selector::new(&offerable, &Lessons::default(), self.0.embedders.clone());
        if selector.choices() < 2 {
            return Vec::new();
        }
        let (pairs, fallback) = selector.router.confusable().await;
        let describe = |(a, b): (usize, usize)| {
            let (version, other) = (selector.version(a), selector.name(b));
            let path = version.path.as_ref().filter(|_| wanted(&version.skill.name) || wanted(&other.to_owned()))?;
            Some(check::confusable(&version.skill, path, other))
        };
        let config = self.config().paths.root.join(CONFIG_FILE);
        let by_words = fallback.map(|reason| {
            Remark::note(1, format!("skills were compared by their words alone: {reason}")).at("", &config)
        });
        pairs.into_iter().filter_map(describe).chain(by_words).collect()
    }

    fn agent_faults(&self) -> Vec<Problem> {
        let config = self.config().paths.root.join(CONFIG_FILE);
        let faults = |name: &String| {
            self.chat(Some(name)).map_or_else(|error| vec![error.to_string()], |chat| chat.unmatched_selectors())
        };
        self.config().agents.keys().flat_map(faults).map(|fault| Remark::warning(1, fault).at("", &config)).collect()
    }
}
