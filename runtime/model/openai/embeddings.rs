//! An OpenAI-compatible `/embeddings` endpoint.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::transport::{self, Client};
use super::unwrap_error;
use crate::config::EndpointConfig;
use crate::model::embed::{Embedder, normalise};

/// The fewest that any well-known provider takes at once.
const BATCH_TEXTS: usize = 10;

pub struct EndpointEmbedder {
    name: String,
    cache_key: String,
    config: EndpointConfig,
    client: Client,
}

#[derive(Deserialize)]
struct Embeddings {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl EndpointEmbedder {
    pub fn new(config: &EndpointConfig) -> Result<Self, String> {
        let name = config.name.clone().unwrap_or_else(|| "default".into());
        Ok(Self {
            cache_key: format!("{} {name} {}", config.endpoint(), json!(config.extra)),
            client: transport::client(config).map_err(|error| error.to_string())?,
            config: config.clone(),
            name,
        })
    }

    async fn embed_batch(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, String> {
        let mut body = self.config.extra.clone();
        body.extend([("model".into(), json!(self.name)), ("input".into(), json!(texts))]);
        let unusable = || format!("{} did not send one embedding for each text", self.config.endpoint());
        let reply = tokio::time::timeout(
            self.config.timeout * 2,
            self.client.embeddings().create_byot::<_, serde_json::Value>(body),
        )
        .await;
        let reply = reply.map_err(|_| unusable())?.map_err(|error| unwrap_error(error).to_string())?;
        let Embeddings { mut data } = serde_json::from_value(reply).map_err(|_| unusable())?;
        data.sort_by_key(|item| item.index);
        let is_whole = data.len() == texts.len() && data.iter().all(|item| item.embedding.iter().any(|&x| x != 0.0));
        is_whole.then(|| data.into_iter().map(|item| normalise(item.embedding)).collect()).ok_or_else(unusable)
    }
}

#[async_trait]
impl Embedder for EndpointEmbedder {
    fn name(&self) -> &str {
        &self.name
    }

    fn cache_key(&self) -> &str {
        &self.cache_key
    }

    async fn embed(&self, texts: Vec<String>) -> Result<Vec<Vec<f32>>, String> {
        let mut vectors = Vec::new();
        for batch in texts.chunks(BATCH_TEXTS) {
            vectors.extend(self.embed_batch(batch).await?);
        }
        Ok(vectors)
    }
}
