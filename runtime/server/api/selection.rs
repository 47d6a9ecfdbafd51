//! Why a turn chose as it did, corrections, and evals.

use poem_openapi::OpenApi;
use poem_openapi::param::Path;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Tag;
use crate::app::Explanation;
use crate::app::actor::{EvalReport, Project};
use crate::protocol::{Correction, EvalRun};
use crate::server::extract::{Auth, Body};
use crate::server::reply::{Handled, Reply};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"skills": ["calculator"]}))]
struct Needed {
    /// Empty if the request needs no skill.
    skills: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({}))]
struct NewEval {
    /// `default`, or one of `[models]`. It needs the scope `admin`. Left out, the router alone is scored.
    model: Option<String>,
}

pub struct Api;

#[OpenApi(prefix_path = "/api", tag = "Tag::Selection")]
impl Api {
    /// The project's agents and models
    ///
    /// Scope `edit`.
    #[oai(path = "/project", method = "get", operation_id = "get_project")]
    async fn project(&self, auth: Auth) -> Handled<Reply<Project>> {
        Ok(Reply(auth.project()?))
    }

    /// Ask how far a skill got in a turn
    ///
    /// Scope `edit`. Turns are numbered from 1.
    #[oai(path = "/conversations/:id/turns/:number/why/:skill", method = "get", operation_id = "why")]
    async fn why(
        &self,
        auth: Auth,
        id: Path<String>,
        number: Path<u32>,
        skill: Path<String>,
    ) -> Handled<Reply<Explanation>> {
        Ok(Reply(auth.why(&id, number.0, &skill).await?))
    }

    /// Say which skill a turn needed
    ///
    /// Scope `admin`. It becomes a case in `eval/corrections.jsonl`, which the router learns from at once.
    #[oai(path = "/conversations/:id/turns/:number/correction", method = "post", operation_id = "correct")]
    async fn correct(
        &self,
        auth: Auth,
        id: Path<String>,
        number: Path<u32>,
        Body(needed): Body<Needed>,
    ) -> Handled<Reply<Correction>> {
        Ok(Reply(auth.correct(&id, number.0, &needed.skills).await?))
    }

    /// Run the eval suites
    ///
    /// Scope `edit`. No skill is run, and no baseline is changed.
    #[oai(path = "/evals", method = "post", operation_id = "run_eval")]
    async fn run(&self, auth: Auth, Body(new): Body<NewEval>) -> Handled<Reply<EvalReport, 201>> {
        Ok(Reply(auth.run_eval(new.model).await?))
    }

    /// List the last 100 eval runs
    ///
    /// Scope `edit`. Those of `skilldeck eval` are not among them.
    #[oai(path = "/evals", method = "get", operation_id = "list_evals")]
    async fn list(&self, auth: Auth) -> Handled<Reply<Vec<EvalRun>>> {
        Ok(Reply(auth.eval_runs().await?))
    }

    /// Read an eval run
    ///
    /// Scope `edit`.
    #[oai(path = "/evals/:number", method = "get", operation_id = "get_eval")]
    async fn get(&self, auth: Auth, number: Path<u32>) -> Handled<Reply<EvalReport>> {
        Ok(Reply(auth.eval_run(number.0).await?))
    }
}
