//! The embedders that the config allows, loaded when first needed, and the cache of their vectors.

use std::sync::Arc;

use tokio::sync::OnceCell;

use crate::config::{Config, EmbedderChoice, ModelConfig};
use crate::model::EndpointEmbedder;
use crate::model::embed::{self, Embedder};
use crate::protocol::{OnProgress, Progress, Unit};
use crate::store::{VectorCache, VectorKey};

/// Vectors are saved this many at a time, so that an interrupted first index is not lost.
const BATCH_TEXTS: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Slot {
    English,
    Multilingual,
    /// The one that the config names.
    Named,
}

impl Slot {
    pub const COUNT: usize = 3;
}

/// Shared by all of a runtime's routers. One that fails to load is not tried again by this process.
pub struct Embedders {
    config: Arc<Config>,
    progress: OnProgress,
    loaded: [OnceCell<Result<Arc<dyn Embedder>, String>>; Slot::COUNT],
    cache: OnceCell<Option<VectorCache>>,
}

impl Embedders {
    pub fn new(config: Arc<Config>, progress: OnProgress) -> Self {
        Self { config, progress, loaded: Default::default(), cache: OnceCell::new() }
    }

    pub(super) fn abstain_below(&self) -> f32 {
        self.config.router.abstain_below
    }

    /// The embedder for text that is `foreign` to an English model, or not.
    pub(super) fn slot(&self, foreign: bool) -> Option<Slot> {
        match self.config.router.embedder {
            EmbedderChoice::None => None,
            EmbedderChoice::Auto if foreign => Some(Slot::Multilingual),
            EmbedderChoice::Auto => Some(Slot::English),
            _ => Some(Slot::Named),
        }
    }

    pub(super) async fn get(&self, slot: Slot) -> Result<Arc<dyn Embedder>, String> {
        let choice = match slot {
            Slot::English => EmbedderChoice::Hub(embed::ENGLISH.into()),
            Slot::Multilingual => EmbedderChoice::Hub(embed::MULTILINGUAL.into()),
            Slot::Named => self.config.router.embedder.clone(),
        };
        self.loaded[slot as usize].get_or_init(|| self.load(choice)).await.clone()
    }

    async fn load(&self, choice: EmbedderChoice) -> Result<Arc<dyn Embedder>, String> {
        Ok(match choice {
            EmbedderChoice::Endpoint(alias) => match self.config.models.get(&alias) {
                Some(ModelConfig::Endpoint(endpoint)) => Arc::new(EndpointEmbedder::new(endpoint)?),
                _ => return Err(format!("[models.{alias}] is not a server")),
            },
            #[cfg(feature = "embedder")]
            EmbedderChoice::Hub(id) => {
                Arc::new(embed::LocalEmbedder::from_hub(&id, &self.config.hub, &self.progress).await?)
            }
            #[cfg(feature = "embedder")]
            EmbedderChoice::Folder(folder) => Arc::new(embed::LocalEmbedder::from_folder(&folder).await?),
            _ => return Err("this build lacks the `embedder` feature".into()),
        })
    }

    /// A cache that cannot be used costs time and nothing else, so its errors are not reported.
    pub(super) async fn embed_with_cache(
        &self,
        embedder: &dyn Embedder,
        texts: Vec<String>,
    ) -> Result<Vec<Vec<f32>>, String> {
        let cache = self.cache.get_or_init(async || VectorCache::open(&self.config.paths.cache).await.ok()).await;
        let of_embedder = blake3::hash(embedder.cache_key().as_bytes());
        let key = |text: &String| *blake3::keyed_hash(of_embedder.as_bytes(), text.as_bytes()).as_bytes();
        let keys: Vec<VectorKey> = texts.iter().map(key).collect();
        let mut vectors = vec![None; texts.len()];
        if let Some(cache) = cache {
            vectors = cache.get(keys.clone()).await.unwrap_or(vectors);
        }

        // Vectors of two lengths mean that the server's model has changed, and none of them can be trusted.
        let mut lengths = vectors.iter().flatten().map(Vec::len);
        if lengths.next().is_some_and(|first| lengths.any(|length| length != first)) {
            vectors.fill(None);
        }

        let missing: Vec<usize> = (0..texts.len()).filter(|&at| vectors[at].is_none()).collect();
        for (batch, number) in missing.chunks(BATCH_TEXTS).zip(1..) {
            let fresh = embedder.embed(batch.iter().map(|&at| texts[at].clone()).collect()).await?;
            if let Some(cache) = cache {
                let _ = cache.put(batch.iter().map(|&at| keys[at]).zip(fresh.iter().cloned()).collect()).await;
            }
            batch.iter().zip(fresh).for_each(|(&at, vector)| vectors[at] = Some(vector));
            if missing.len() > BATCH_TEXTS {
                let done = (number * BATCH_TEXTS).min(missing.len()) as u64;
                (self.progress)(Progress {
                    task: "Indexing the skills",
                    done,
                    total: missing.len() as u64,
                    unit: Unit::Items,
                });
            }
        }
        Ok(vectors.into_iter().flatten().collect())
    }
}
