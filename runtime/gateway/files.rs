//! `format: path` arguments. One that leads out of the skill's reach is handed over only by a person.

use std::path::PathBuf;

use super::{Call, Inner, cancelled};
use crate::executor::Place;
use crate::protocol::{CallError, ErrorCode, FileRequest, SideEffect};
use crate::skill::Skill;

impl Inner {
    /// Returns the paths that were handed over, and leaves each argument as the script can open it.
    pub(super) async fn share_files(&self, skill: &Skill, call: &mut Call<'_>) -> Result<Vec<PathBuf>, CallError> {
        let (context, mut shared) = (call.context, Vec::new());
        for argument in skill.parameters.paths_in(&mut call.record.input) {
            let path = match self.executor.scripts.locate(skill, argument) {
                Place::Inside(path) => path,
                Place::Closed(reason) => {
                    return Err(CallError::new(ErrorCode::Forbidden, format!("{argument} {reason}")));
                }
                Place::Outside(path) if shared.contains(&path) => path,
                Place::Outside(path) => {
                    let Some(person) = &context.rights.person else {
                        let message = format!(
                            "{argument} is outside workspace/, and only a person at the terminal can hand it to `{}`; copy it there, or list its folder under `script.read`",
                            skill.name
                        );
                        return Err(CallError::new(ErrorCode::Forbidden, message));
                    };
                    let request = FileRequest {
                        skill: &skill.name,
                        path: &path,
                        may_write: skill.side_effect() > SideEffect::Readonly,
                    };
                    let asking = context.lineage.tree.off_the_clock(person.share(request));
                    if !context.cancel.run_until_cancelled(asking).await.ok_or_else(cancelled)? {
                        let message = format!(
                            "{argument} is outside workspace/, and the user did not hand it to `{}`",
                            skill.name
                        );
                        return Err(CallError::new(ErrorCode::Declined, message));
                    }
                    // Only now, so that a caller with nobody to agree does not learn which files exist. The sandbox can
                    // open only what is there, so an output file is made first.
                    if !(path.exists() || (request.may_write && std::fs::File::create_new(&path).is_ok())) {
                        return Err(CallError::new(
                            ErrorCode::InvalidParams,
                            format!("there is no file {}", path.display()),
                        ));
                    }
                    shared.push(path.clone());
                    path
                }
            };
            *argument = path.to_string_lossy().into_owned();
        }
        Ok(shared)
    }
}
