//! Ranks skills against a request, with no chat model: lexical signals and a sentence embedder, weighed
//! into one score for each skill and a calibrated confidence. A [`Router`] is derived from one list of
//! skills and never changes.

pub(crate) mod calibration;
mod dense;
mod embedders;
mod lexical;
mod profile;
mod ranking;
mod score;
pub(crate) mod words;

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use rayon::prelude::*;
use tokio::sync::OnceCell;

use calibration::Calibrations;
use dense::{Dense, Similarities};
pub use embedders::Embedders;
use embedders::Slot;
use lexical::Lexical;
use profile::Profile;
pub use ranking::Ranking;

use crate::protocol::Correction;
use crate::skill::Skill;

/// The start of a request says what it wants; what follows is usually pasted material.
const REQUEST_CHARS: usize = 2000;
/// Two skills are easily confused when one's own words score this share as high for the other.
const CONFUSABLE_SHARE: f32 = 0.75;
/// A result and a request with a cosine below this have nothing to do with each other.
const UNRELATED_COSINE: f32 = 0.15;
const WORDY_TERMS: usize = 4;
/// Requests that need no skill, unless the catalogue clearly has one for them.
const SMALL_TALK: &str = include_str!("small_talk.txt");

/// What a project has taught the router, beyond its skills' own examples.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lessons {
    pub corrections: Vec<Correction>,
    pub calibrations: Calibrations,
}

pub struct Router {
    embedders: Arc<Embedders>,
    calibrations: Calibrations,
    profiles: Arc<[Profile]>,
    /// Requests that need no skill.
    negatives: Vec<String>,
    /// The skills of each example and correction, by its [`words::fingerprint`].
    taught: HashMap<String, Vec<usize>>,
    /// Whether the descriptions need the multilingual embedder.
    foreign: bool,
    lexical: OnceCell<Arc<Lexical>>,
    dense: [OnceCell<Result<Dense, String>>; Slot::COUNT],
}

impl Router {
    /// Cheap: the indexes are built by the first request that needs them.
    pub fn new(skills: &[&Skill], lessons: &Lessons, embedders: Arc<Embedders>) -> Self {
        let mut profiles: Vec<Profile> = skills.iter().map(|skill| Profile::of(skill)).collect();
        let mut taught: HashMap<String, Vec<usize>> = HashMap::new();
        for (at, example) in profiles
            .iter()
            .enumerate()
            .flat_map(|(at, profile)| profile.examples.iter().map(move |example| (at, example)))
        {
            taught.entry(words::fingerprint(example)).or_default().push(at);
        }
        let positions: HashMap<&str, usize> = skills.iter().enumerate().map(|(at, skill)| (&*skill.name, at)).collect();
        let mut negatives = Vec::new();
        for Correction { prompt, expect } in &lessons.corrections {
            let meant: Vec<usize> = expect.iter().filter_map(|name| positions.get(&**name).copied()).collect();
            meant.iter().for_each(|&at| profiles[at].examples.push(clip(prompt).to_owned()));
            negatives.extend(expect.is_empty().then(|| clip(prompt).to_owned()));
            if expect.is_empty() || !meant.is_empty() {
                taught.insert(words::fingerprint(prompt), meant);
            }
        }
        Self {
            foreign: words::are_foreign(skills.iter().map(|skill| &*skill.description)),
            calibrations: lessons.calibrations.clone(),
            profiles: profiles.into(),
            lexical: OnceCell::new(),
            dense: Default::default(),
            embedders,
            negatives,
            taught,
        }
    }

    /// Whether `request` is one of the examples or corrections, so that routing it right proves nothing.
    pub fn was_taught(&self, request: &str) -> bool {
        self.taught.contains_key(&words::fingerprint(request))
    }

    /// Loads and indexes what ranking `request` will need, and says why the embedder cannot be had.
    pub async fn prepare(&self, request: &str) -> Result<(), String> {
        tokio::join!(self.lexical(), self.dense(self.foreign || words::is_foreign(clip(request)))).1.map(drop)
    }

    /// When the embedder cannot be had, the ranking is lexical and says why.
    pub async fn rank(&self, request: &str) -> Ranking {
        let text = clip(request);
        let (lexical, semantic) = tokio::join!(self.lexical(), self.embed(text));
        let (semantic, fallback) = semantic.map_or_else(|reason| (None, Some(reason)), |semantic| (semantic, None));
        let similarities = semantic.as_ref().map(|(dense, vector)| dense.similarities(vector));
        let mut scores =
            score::all(&self.profiles, &lexical.signals(text), similarities.as_ref(), words::is_foreign(text));

        // What a person said of this very request settles it.
        let taught = self.taught.get(&words::fingerprint(request));
        let best = scores.iter().copied().fold(0.0, f32::max);
        taught
            .into_iter()
            .flatten()
            .for_each(|&at| scores[at] = best.max(score::SURE) + 1.0 + scores[at] / score::SURE);
        let needs_no_skill =
            taught.map_or_else(|| similarities.as_ref().is_some_and(Similarities::is_like_a_negative), Vec::is_empty);
        let is_stock_phrase = || SMALL_TALK.lines().any(|line| words::fingerprint(line) == words::fingerprint(text));
        let is_small_talk =
            taught.is_none() && similarities.as_ref().map_or_else(is_stock_phrase, Similarities::is_like_small_talk);

        let embedder = semantic.as_ref().map(|(dense, _)| dense.embedder.name());
        let mut ranking = Ranking::new(scores, &self.profiles, similarities.as_ref(), embedder, fallback);
        ranking.calibrate(&self.calibrations, self.embedders.abstain_below(), needs_no_skill, is_small_talk);
        ranking
    }

    /// Whether `result` is prose that has nothing to do with `request`. Figures and short replies cannot be judged.
    pub async fn is_unrelated(&self, request: &str, result: &str) -> bool {
        let (asked, told) = (words::terms(clip(request)), words::terms(clip(result)));
        if told.len() < WORDY_TERMS || told.iter().any(|term| asked.contains(term)) {
            return false;
        }
        let is_foreign = words::is_foreign(request) || words::is_foreign(result);
        // Not worth a download: a model that is not loaded yet has no say.
        let loaded = self
            .embedders
            .slot(self.foreign || is_foreign)
            .and_then(|slot| self.dense[slot as usize].get()?.as_ref().ok());
        match loaded {
            Some(dense) => {
                dense.cosine(clip(request), clip(result)).await.is_ok_and(|cosine| cosine < UNRELATED_COSINE)
            }
            None => words::is_foreign(request) == words::is_foreign(result),
        }
    }

    /// The largest cosine between `request` and any of `others`; 0 with no embedder.
    pub async fn likeness(&self, request: &str, others: &[&str]) -> f32 {
        let Ok(Some(dense)) = self.dense(self.foreign || words::is_foreign(clip(request))).await else { return 0.0 };
        let cosines = join_all(others.iter().map(|other| dense.cosine(clip(request), other))).await;
        cosines.into_iter().flatten().fold(0.0, f32::max)
    }

    /// Pairs of skills that the router can hardly tell apart, and why the embedder was not used, if it was not.
    pub async fn confusable(&self) -> (Vec<(usize, usize)>, Option<String>) {
        let lexical = self.lexical().await;
        let (dense, fallback) =
            self.dense(self.foreign).await.map_or_else(|reason| (None, Some(reason)), |dense| (dense, None));
        let rival = |(at, profile): (usize, &Profile)| {
            let similarities = dense.map(|dense| dense.similarities(dense.description(at)));
            let scores = score::of_descriptions(&lexical.signals(&profile.head), similarities.as_ref());
            let (other, score) =
                scores.iter().enumerate().filter(|&(other, _)| other != at).max_by(|a, b| a.1.total_cmp(b.1))?;
            (*score >= CONFUSABLE_SHARE * scores[at]).then_some((at.min(other), at.max(other)))
        };
        let mut pairs: Vec<(usize, usize)> = self.profiles.par_iter().enumerate().filter_map(rival).collect();
        pairs.sort_unstable();
        pairs.dedup();
        (pairs, fallback)
    }

    async fn lexical(&self) -> &Lexical {
        let build = async || {
            let profiles = self.profiles.clone();
            tokio::task::spawn_blocking(move || Lexical::new(&profiles)).await.unwrap_or_default().into()
        };
        self.lexical.get_or_init(build).await
    }

    async fn dense(&self, foreign: bool) -> Result<Option<&Dense>, String> {
        let Some(slot) = self.embedders.slot(foreign).filter(|_| !self.profiles.is_empty()) else { return Ok(None) };
        let build = || Dense::new(&self.embedders, slot, &self.profiles, &self.negatives);
        self.dense[slot as usize].get_or_init(build).await.as_ref().map(Some).map_err(String::clone)
    }

    async fn embed(&self, text: &str) -> Result<Option<(&Dense, Vec<f32>)>, String> {
        let Some(dense) = self.dense(self.foreign || words::is_foreign(text)).await? else { return Ok(None) };
        Ok(Some((dense, dense.embed(text).await?)))
    }
}

fn clip(text: &str) -> &str {
    text.char_indices().nth(REQUEST_CHARS).map_or(text, |(end, _)| &text[..end])
}
