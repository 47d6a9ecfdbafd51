//! `skilldeck show`

use serde::Serialize;
use serde_json::Value;

use super::list::Listed;
use super::{Outcome, Project};
use crate::protocol::{Object, VersionInfo};
use crate::skill::{Example, Schema};
use crate::terminal::{Stream, report};

#[derive(clap::Args)]
pub struct Args {
    /// The skill's name or title
    name: String,
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    summary: Listed<'a>,
    parameters: &'a Value,
    output: Option<&'a Value>,
    examples: &'a [Example],
    timeout: f64,
    retries: u32,
    secrets: &'a [String],
    dependencies: &'a [String],
    uses: &'a [String],
    used_by: Vec<&'a str>,
    files: &'a [String],
    body: &'a str,
    other_keys: &'a Object,
    versions: &'a [VersionInfo],
}

pub async fn run(args: Args, Project { runtime, json }: Project) -> Outcome {
    let version = runtime.skill(&args.name)?;
    let skill = &version.skill;
    let versions = runtime.versions(&skill.name).await?;
    if json {
        Stream::Out.print_json(&Shown {
            summary: Listed::of(&runtime, &version),
            parameters: skill.parameters.json(),
            output: skill.output.as_ref().map(Schema::json),
            examples: &skill.examples,
            timeout: skill.limits.timeout.as_secs_f64(),
            retries: skill.limits.retries,
            secrets: &skill.secrets,
            dependencies: &skill.surroundings.dependencies,
            uses: skill.uses(),
            used_by: runtime.catalog().users_of(&skill.name),
            files: &skill.files,
            body: &skill.body,
            other_keys: &skill.other_keys,
            versions: &versions,
        });
    } else {
        Stream::Out.print(report::skill(&runtime, &version, &versions));
    }
    Stream::Err
        .print(runtime.catalog().problems().iter().filter(|problem| problem.skill == skill.name).map(report::problem));
    Ok(true)
}
