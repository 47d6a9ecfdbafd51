//! Schedules.

use poem_openapi::OpenApi;
use poem_openapi::param::Path;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Tag;
use crate::app::actor::NewSchedule;
use crate::protocol::Schedule;
use crate::server::extract::{Auth, Body};
use crate::server::reply::{Called, Gone, Handled, Reply};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Pause {
    paused: bool,
}

pub struct Api;

#[OpenApi(prefix_path = "/api", tag = "Tag::Schedules")]
impl Api {
    /// List schedules
    ///
    /// With the runs that each has missed. Below `admin`, a key sees only its own.
    #[oai(path = "/schedules", method = "get", operation_id = "list_schedules")]
    async fn list(&self, auth: Auth) -> Handled<Reply<Vec<Schedule>>> {
        Ok(Reply(auth.schedules().await?))
    }

    /// Add a schedule
    ///
    /// Each run has the rights that this key has at that time.
    #[oai(path = "/schedules", method = "post", operation_id = "add_schedule")]
    async fn add(&self, auth: Auth, Body(new): Body<NewSchedule>) -> Handled<Reply<Schedule, 201>> {
        Ok(Reply(auth.add_schedule(new).await?))
    }

    /// Pause or resume a schedule
    #[oai(path = "/schedules/:name", method = "patch", operation_id = "pause_schedule")]
    async fn pause(&self, auth: Auth, name: Path<String>, Body(pause): Body<Pause>) -> Handled<Reply<Schedule>> {
        Ok(Reply(auth.pause_schedule(&name, pause.paused).await?))
    }

    /// Remove a schedule
    #[oai(path = "/schedules/:name", method = "delete", operation_id = "remove_schedule")]
    async fn remove(&self, auth: Auth, name: Path<String>) -> Handled<Gone> {
        Ok(auth.remove_schedule(&name).await.map(|()| Gone)?)
    }

    /// Run a schedule now
    ///
    /// This also makes up for the runs that it has missed.
    #[oai(path = "/schedules/:name/run", method = "post", operation_id = "run_schedule")]
    async fn run(&self, auth: Auth, name: Path<String>) -> Handled<Called> {
        Ok(Called(auth.run_schedule(&name).await?))
    }
}
