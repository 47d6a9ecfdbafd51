//! What would come of some files if they were published. None of their code is run.

use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Actor, Edit};
use crate::app::Error;
use crate::eval::baseline::Comparison;
use crate::protocol::{Bundle, CallError, ErrorCode, Problem, Severity};
use crate::registry::{Catalog, Version};
use crate::skill::inspect::{self, Job};
use crate::skill::{Diff, Entry, Function, Remark, Run, Skill, check, folder};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Validation {
    /// No problem is an error, so it could be published.
    pub valid: bool,
    pub problems: Vec<Problem>,
    /// Against the serving version. `to` is 0.
    pub diff: Option<Diff>,
}

/// The project's eval cases, scored by the router without the edit and with it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Preview {
    pub cases: usize,
    pub passed_before: usize,
    pub passed_after: usize,
    #[serde(flatten)]
    pub effect: Comparison,
}

pub(super) struct Examined {
    /// `None` if the files are no skill at all. It stands in the catalogue as if it served.
    candidate: Option<(Arc<Version>, Catalog)>,
    pub problems: Vec<Problem>,
}

impl Examined {
    /// A draft may call a skill that does not exist yet. What is to serve may not.
    pub fn usable(&self, to_serve: bool) -> Result<&Arc<Version>, Error> {
        let errors: Vec<&Problem> = self.problems.iter().filter(|problem| problem.is_error()).collect();
        let refusal = || {
            let message = errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
            let field = errors.first().map(|problem| problem.path.to_string_lossy().into_owned());
            CallError { field, ..CallError::new(ErrorCode::InvalidSkill, message) }.into()
        };
        self.candidate
            .as_ref()
            .filter(|_| !to_serve || errors.is_empty())
            .map(|(version, _)| version)
            .ok_or_else(refusal)
    }
}

impl Actor {
    /// All that `check` would find after this edit, the signature of a script included. `name` need not exist yet.
    pub async fn validate(&self, name: &str, edit: Edit) -> Result<Validation, Error> {
        let (examined, bundle) = self.examine_edit(name, edit).await?;
        let serving = self.runtime.skill(name).ok();
        let old = match &serving {
            Some(serving) => Some((serving, self.store().bundle(&serving.skill.name, serving.number).await?)),
            None => None,
        };
        let before = old.as_ref().map(|(serving, bundle)| (serving.number, &serving.skill, bundle));
        let diff = examined.candidate.as_ref().map(|(version, _)| Diff::between(before, (0, &version.skill, &bundle)));
        Ok(Validation { valid: examined.usable(true).is_ok(), problems: examined.problems, diff })
    }

    /// Which eval cases this edit would flip, and to whom.
    pub async fn preview(&self, name: &str, edit: Edit) -> Result<Preview, Error> {
        let (examined, _) = self.examine_edit(name, edit).await?;
        self.runtime.effect_of(examined.usable(false)?.clone(), |_| true).await
    }

    async fn examine_edit(&self, name: &str, edit: Edit) -> Result<(Examined, Bundle), Error> {
        let history = self.history_if_any(name).await?;
        let base = match history.head() {
            Some(head) => self.store().bundle(&history.name, head.number).await?,
            None => Bundle::default(),
        };
        let bundle = edit.apply_to(base)?;
        Ok((self.examine(Some(&history.name), &bundle).await?, bundle))
    }

    /// `name` is the one that the skill must have, if that is settled.
    pub(super) async fn examine(&self, name: Option<&str>, bundle: &Bundle) -> Result<Examined, Error> {
        let document = Path::new(Bundle::DOCUMENT);
        let (skill, remarks) = match read(name, bundle) {
            Ok(read) => read,
            Err(fault) => {
                return Ok(Examined { candidate: None, problems: vec![fault.at(name.unwrap_or_default(), document)] });
            }
        };
        let mut problems: Vec<Problem> = remarks.into_iter().map(|remark| remark.at(&skill.name, document)).collect();
        if let Run::Function(function) = &skill.run {
            problems.extend(self.code_problems(&skill, function, bundle).await?);
        }
        if problems.iter().any(Problem::is_error) {
            return Ok(Examined { candidate: None, problems });
        }
        let (version, catalog) = self.runtime.0.registry.with_candidate(skill).await?;
        problems.extend(self.runtime.faults_of(&version, &catalog, document));
        problems.sort_by_key(|problem| problem.severity != Severity::Error);
        Ok(Examined { candidate: Some((version, catalog)), problems })
    }

    async fn code_problems(&self, skill: &Skill, function: &Function, bundle: &Bundle) -> Result<Vec<Problem>, Error> {
        let laid_out = tempfile::tempdir().and_then(|dir| folder::lay_out(bundle, dir.path()).map(|()| dir));
        let dir = laid_out.map_err(|cause| Error::file("a temporary folder", cause))?;
        let job = Job::new(function, dir.path(), dir.path());
        let Some(report) = inspect::all(&[job], &self.runtime.config().environment).await.pop().flatten() else {
            return Ok(Vec::new());
        };
        let found = report
            .fault(&skill.name, function, Path::new(Bundle::DOCUMENT))
            .map_or_else(|| check::code(skill, &report), |fault| vec![fault]);
        let relative = |problem: Problem| Problem {
            path: problem.path.strip_prefix(dir.path()).unwrap_or(&problem.path).to_owned(),
            ..problem
        };
        Ok(found.into_iter().map(relative).collect())
    }
}

fn read(name: Option<&str>, bundle: &Bundle) -> Result<(Skill, Vec<Remark>), Remark> {
    folder::check_portable(bundle).map_err(|fault| Remark::error(1, fault))?;
    let (skill, remarks) = Skill::parse(bundle.document(), name.unwrap_or_default(), bundle.other_paths())?;
    skill.compile_schemas()?;
    // Taking the package from the project would let whoever may edit read the project's files.
    let has_module = |module: &String| {
        let package = module.split('.').next().unwrap_or_default();
        skill
            .files
            .iter()
            .any(|file| file.strip_prefix(package).is_some_and(|rest| rest == ".py" || rest.starts_with('/')))
    };
    let fault = match (&skill.run, name) {
        (_, Some(name)) if name != skill.name => {
            format!("`name` is `{}`, and must stay `{name}`; to rename a skill, duplicate it", skill.name)
        }
        (_, None) if skill.title.as_deref().is_some_and(str::is_empty) => "no `name`".to_owned(),
        (Run::Function(Function { entry: Entry::Module(module), .. }), _) if !has_module(module) => {
            format!("`script.module` names `{module}`, which is not among the skill's files")
        }
        _ => return Ok((skill, remarks)),
    };
    Err(Remark::error(1, fault))
}
