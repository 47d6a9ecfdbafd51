//! A sentence-transformers model from a folder, run in this process.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use rayon::prelude::*;
use tokenizers::{Tokenizer, TruncationParams};

use super::bert::Bert;
use super::weights::Weights;
use super::{Embedder, normalise};
use crate::config::HubConfig;
use crate::model::hub::{FILES, Repository};
use crate::protocol::OnProgress;

const POOLING: &str = "1_Pooling/config.json";
/// A request or a description says what it is about well before this.
const MAX_TOKENS: usize = 128;
/// Enough for a matrix product to run at full speed, and few enough to stay in cache.
const BATCH_TOKENS: usize = 160;

pub struct LocalEmbedder {
    name: String,
    cache_key: String,
    encoder: Arc<Encoder>,
}

struct Encoder {
    tokenizer: Tokenizer,
    bert: Bert,
    first_token_only: bool,
}

impl LocalEmbedder {
    /// Downloads the model first, unless it is in the cache.
    pub async fn from_hub(id: &str, config: &HubConfig, progress: &OnProgress) -> Result<Self, String> {
        let folder = Repository::in_shared_cache(id, config, progress).fetch(&[&[POOLING], &FILES[..]].concat()).await;
        let folder = folder.map_err(|fault| fault.to_string())?;
        let name = id.split(['/', '@']).nth(1).unwrap_or(id);
        Self::open(folder, name.to_owned()).await
    }

    pub async fn from_folder(folder: &Path) -> Result<Self, String> {
        Self::open(folder.to_owned(), folder.file_name().unwrap_or_default().to_string_lossy().into_owned()).await
    }

    async fn open(folder: PathBuf, name: String) -> Result<Self, String> {
        let open = move || {
            let encoder = Encoder::open(&folder)
                .map_err(|fault| format!("cannot use the embedder in {}: {fault}", folder.display()))?;
            let stamp =
                folder.join("model.safetensors").metadata().map(|file| (file.len(), file.mtime())).unwrap_or_default();
            Ok(Self { name, cache_key: format!("{} {stamp:?}", folder.display()), encoder: Arc::new(encoder) })
        };
        tokio::task::spawn_blocking(open).await.map_err(|error| error.to_string())?
    }
}

impl Encoder {
    fn open(folder: &Path) -> Result<Self, String> {
        let in_file = |name: &'static str| move |fault: String| format!("{name}: {fault}");
        let settings = std::fs::read(folder.join("config.json")).map_err(|error| error.to_string());
        let settings = settings
            .and_then(|bytes| serde_json::from_slice(&bytes).map_err(|error| error.to_string()))
            .map_err(in_file("config.json"))?;
        let bert = Bert::new(
            settings,
            Weights::open(&folder.join("model.safetensors")).map_err(in_file("model.safetensors"))?,
        )?;

        let mut tokenizer = Tokenizer::from_file(folder.join("tokenizer.json"))
            .map_err(|error| error.to_string())
            .map_err(in_file("tokenizer.json"))?;
        let truncation =
            TruncationParams { max_length: MAX_TOKENS.min(bert.max_tokens()), ..TruncationParams::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(|error| error.to_string())?;
        let pooling: serde_json::Value =
            serde_json::from_slice(&std::fs::read(folder.join(POOLING)).unwrap_or_default()).unwrap_or_default();
        Ok(Self { tokenizer, bert, first_token_only: pooling["pooling_mode_cls_token"] == true })
    }

    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, String> {
        let tokenise = |text: &String| {
            let tokens =
                self.tokenizer.encode_fast(text.as_str(), true).map_err(|error| error.to_string())?.get_ids().to_vec();
            let fits = !tokens.is_empty() && tokens.iter().all(|&token| (token as usize) < self.bert.vocabulary());
            fits.then_some(tokens).ok_or_else(|| "the embedder's tokenizer does not match its weights".to_owned())
        };
        let (mut batches, mut size): (Vec<Vec<Vec<u32>>>, _) = (Vec::new(), usize::MAX);
        for tokens in texts.par_iter().map(tokenise).collect::<Result<Vec<_>, String>>()? {
            if size >= BATCH_TOKENS {
                batches.push(Vec::new());
                size = 0;
            }
            size += tokens.len();
            batches.last_mut().into_iter().for_each(|batch| batch.push(tokens.clone()));
        }
        Ok(batches
            .par_iter()
            .flat_map_iter(|batch| self.bert.encode(batch, self.first_token_only))
            .map(normalise)
            .collect())
    }
}

#[async_trait]
impl Embedder for LocalEmbedder {
    fn name(&self) -> &str {
        &self.name
    }

    fn cache_key(&self) -> &str {
        &self.cache_key
    }

    async fn embed(&self, texts: Vec<String>) -> Result<Vec<Vec<f32>>, String> {
        let encoder = self.encoder.clone();
        tokio::task::spawn_blocking(move || encoder.embed(&texts)).await.map_err(|error| error.to_string())?
    }
}
