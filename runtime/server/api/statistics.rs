//! Statistics, metrics and health.

use poem_openapi::OpenApi;
use poem_openapi::param::Path;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Tag;
use crate::app::actor::{CommonValues, Overview, Series, SeriesQuery, SkillStatistics, Spending, Standing, TimeRange};
use crate::server::extract::{Auth, Search};
use crate::server::reply::{Handled, Reply, Text};

#[derive(Serialize, JsonSchema)]
struct Alive {
    /// Always `ok`.
    status: &'static str,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Named {
    /// Up to 100 skills, with commas between them.
    names: Option<String>,
}

pub struct Api;

#[OpenApi(tag = "Tag::Statistics")]
impl Api {
    /// All skills
    ///
    /// Scope `edit`. Calls, success rate, durations, health and share of calls.
    #[oai(path = "/api/stats", method = "get", operation_id = "overview")]
    async fn overview(&self, auth: Auth, Search(range): Search<TimeRange>) -> Handled<Reply<Overview>> {
        Ok(Reply(auth.overview(range).await?))
    }

    /// One skill, and each of its versions
    ///
    /// Scope `edit`. With the last result and a seven-day trend.
    #[oai(path = "/api/skills/:name/stats", method = "get", operation_id = "skill_statistics")]
    async fn of_skill(
        &self,
        auth: Auth,
        name: Path<String>,
        Search(range): Search<TimeRange>,
    ) -> Handled<Reply<SkillStatistics>> {
        Ok(Reply(auth.statistics(&name, range).await?))
    }

    /// Several skills, for a list
    ///
    /// Scope `edit`. Each one's last 24 hours, last result and seven-day trend.
    #[oai(path = "/api/stats/skills", method = "get", operation_id = "standings")]
    async fn standings(&self, auth: Auth, Search(named): Search<Named>) -> Handled<Reply<Vec<Standing>>> {
        let names = named.names.iter().flat_map(|names| names.split(',')).filter(|name| !name.is_empty());
        Ok(Reply(auth.standings(&names.collect::<Vec<_>>()).await?))
    }

    /// A time series
    ///
    /// Scope `edit`.
    #[oai(path = "/api/stats/series", method = "get", operation_id = "series")]
    async fn series(&self, auth: Auth, Search(query): Search<SeriesQuery>) -> Handled<Reply<Series>> {
        Ok(Reply(auth.series(&query).await?))
    }

    /// Tokens and cost, by agent, skill and model
    ///
    /// Scope `edit`.
    #[oai(path = "/api/stats/usage", method = "get", operation_id = "usage")]
    async fn usage(&self, auth: Auth, Search(range): Search<TimeRange>) -> Handled<Reply<Spending>> {
        Ok(Reply(auth.spending(range).await?))
    }

    /// The commonest values of a parameter, over time
    ///
    /// Scope `admin`.
    #[oai(path = "/api/skills/:name/stats/values/:parameter", method = "get", operation_id = "common_values")]
    async fn values(
        &self,
        auth: Auth,
        name: Path<String>,
        parameter: Path<String>,
        Search(range): Search<TimeRange>,
    ) -> Handled<Reply<CommonValues>> {
        Ok(Reply(auth.common_values(&name, &parameter, range).await?))
    }

    /// Metrics for Prometheus
    ///
    /// Scope `edit`.
    #[oai(path = "/metrics", method = "get", operation_id = "metrics")]
    async fn metrics(&self, auth: Auth) -> Handled<Text> {
        Ok(Text(auth.metrics().await?))
    }

    /// Whether the server is up
    #[oai(path = "/healthz", method = "get", operation_id = "health")]
    async fn health(&self) -> Reply<Alive> {
        Reply(Alive { status: "ok" })
    }
}
