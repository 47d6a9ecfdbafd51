//! Sentence embedders: a BERT model in this process, or an embeddings endpoint.

#[cfg(feature = "embedder")]
mod bert;
#[cfg(feature = "embedder")]
mod local;
#[cfg(feature = "embedder")]
mod weights;

use async_trait::async_trait;

#[cfg(feature = "embedder")]
pub use local::LocalEmbedder;

pub const ENGLISH: &str = "sentence-transformers/all-MiniLM-L6-v2";
pub const MULTILINGUAL: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

#[async_trait]
pub trait Embedder: Send + Sync {
    /// For people, and the same on every machine.
    fn name(&self) -> &str;

    /// Differs whenever the vectors might.
    fn cache_key(&self) -> &str;

    /// A vector of length 1 for each text.
    async fn embed(&self, texts: Vec<String>) -> Result<Vec<Vec<f32>>, String>;
}

pub fn normalise(mut vector: Vec<f32>) -> Vec<f32> {
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
    vector.iter_mut().for_each(|x| *x /= length);
    vector
}
