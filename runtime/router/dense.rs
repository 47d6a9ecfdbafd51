//! The signals that come from sentence vectors.

use std::ops::Range;
use std::sync::Arc;

use faer::linalg::solvers::Solve;
use faer::{ColRef, Mat, MatRef, Side};

use super::embedders::{Embedders, Slot};
use super::{Profile, SMALL_TALK, words};
use crate::model::embed::{Embedder, normalise};

/// Kernel ridge is fitted for each request on its nearest texts alone. That ranks as well as one fit
/// over all of them, which would take seconds at every edit of a large catalogue.
const NEIGHBOURS: usize = 48;
const KERNEL_SHARPNESS: f32 = 2.0;
const RIDGE: f32 = 0.1;
/// A request this close to one that needs no skill needs none either, unless a skill is closer.
const NEGATIVE_COSINE: f32 = 0.75;

/// Texts with nothing in common. Embedders differ widely in the cosine that they give such texts,
/// and every cosine is rescaled so that theirs comes out as the English MiniLM's does.
const PROBES: [&str; 8] = [
    "book a table for dinner tonight",
    "Returns the derivative of a polynomial.",
    "why is my invoice overdue",
    "Plays a song from the music library.",
    "how do volcanoes form",
    "Restarts a server in the cluster.",
    "my dog keeps scratching its ear",
    "Translates legal contracts into French.",
];
/// The same in Chinese. The multilingual model finds any two Chinese texts somewhat alike, and how these
/// differ from the English ones on average is taken out of every Chinese text's vector.
const CHINESE_PROBES: [&str; 8] = [
    "订个晚餐的位子",
    "求多项式的导数",
    "账单怎么逾期了",
    "放一首歌",
    "火山是怎么形成的",
    "重启一下服务器",
    "我的狗老是挠耳朵",
    "把合同翻译成法语",
];
const UNRELATED_COSINE: f32 = 0.05;

pub struct Dense {
    pub embedder: Arc<dyn Embedder>,
    width: usize,
    /// A row for each text: each skill's summary and then its examples; then the negatives, and last the small talk.
    vectors: Vec<f32>,
    small_talk_start: usize,
    rows_of: Vec<Range<usize>>,
    owners: Vec<usize>,
    /// The length of the sum of each skill's vectors.
    sum_lengths: Vec<f32>,
    floor: f32,
    /// Empty unless the embedder is the multilingual one.
    chinese_accent: Vec<f32>,
}

/// Each list has a value for each skill.
pub struct Similarities {
    pub summary: Vec<f32>,
    pub centroid: Vec<f32>,
    pub nearest: Vec<f32>,
    pub ridge: Vec<f32>,
    nearest_negative: f32,
    nearest_small_talk: f32,
}

impl Similarities {
    pub fn is_like_a_negative(&self) -> bool {
        self.beats_every_skill(self.nearest_negative)
    }

    pub fn is_like_small_talk(&self) -> bool {
        self.beats_every_skill(self.nearest_small_talk)
    }

    fn beats_every_skill(&self, cosine: f32) -> bool {
        cosine > self.nearest.iter().copied().fold(NEGATIVE_COSINE, f32::max)
    }
}

impl Dense {
    pub async fn new(
        embedders: &Embedders,
        slot: Slot,
        profiles: &[Profile],
        negatives: &[String],
    ) -> Result<Self, String> {
        // To an English model, text in another script is noise that looks alike.
        let readable = |text: &&String| slot != Slot::English || !words::is_foreign(text);
        let (mut texts, mut rows_of, mut owners) = (Vec::new(), Vec::new(), Vec::new());
        for (skill, profile) in profiles.iter().enumerate() {
            texts.push(profile.summary());
            texts.extend(profile.examples.iter().filter(readable).cloned());
            rows_of.push(owners.len()..texts.len());
            owners.resize(texts.len(), skill);
        }
        texts.extend(negatives.iter().filter(readable).cloned());
        let small_talk_start = texts.len();
        texts.extend(SMALL_TALK.lines().map(str::to_owned).filter(|text| readable(&text)));
        let are_chinese: Vec<bool> = texts.iter().map(|text| words::is_chinese(text)).collect();
        let chinese_probes = CHINESE_PROBES.into_iter().filter(|_| slot == Slot::Multilingual);
        texts.extend(PROBES.into_iter().chain(chinese_probes).map(str::to_owned));

        let embedder = embedders.get(slot).await?;
        let mut rows = embedders.embed_with_cache(&*embedder, texts).await?;
        let width = rows[0].len();
        if rows.iter().any(|row| row.len() != width) {
            return Err(format!(
                "{} gave vectors of different lengths; if its model has changed, change its `name`",
                embedder.name()
            ));
        }
        let chinese_probes = rows.split_off(are_chinese.len() + PROBES.len());
        let (probes, count) = (rows.split_off(are_chinese.len()), PROBES.len() as f32);
        let chinese_accent: Vec<f32> = sum(&chinese_probes)
            .iter()
            .zip(sum(&probes))
            .map(|(chinese, english)| (chinese - english) / count)
            .collect();
        for (row, _) in rows.iter_mut().zip(are_chinese).filter(|(_, is_chinese)| *is_chinese) {
            *row = without(std::mem::take(row), &chinese_accent);
        }
        let mean_cosine = (sum_length(&probes).powi(2) - count) / (count * (count - 1.0));
        Ok(Self {
            sum_lengths: rows_of.iter().map(|range| sum_length(&rows[range.clone()])).collect(),
            floor: (mean_cosine - UNRELATED_COSINE).clamp(0.0, 0.95),
            vectors: rows.concat(),
            chinese_accent,
            small_talk_start,
            embedder,
            width,
            rows_of,
            owners,
        })
    }

    pub async fn embed(&self, text: &str) -> Result<Vec<f32>, String> {
        let vector =
            self.embedder.embed(vec![text.to_owned()]).await?.pop().filter(|vector| vector.len() == self.width);
        let vector =
            vector.map(|vector| if words::is_chinese(text) { without(vector, &self.chinese_accent) } else { vector });
        vector.ok_or_else(|| format!("{} gave a vector of another length than before", self.embedder.name()))
    }

    pub async fn cosine(&self, a: &str, b: &str) -> Result<f32, String> {
        let (a, b) = (self.embed(a).await?, self.embed(b).await?);
        Ok(self.rescale(a.iter().zip(&b).map(|(a, b)| a * b).sum()))
    }

    pub fn description(&self, skill: usize) -> &[f32] {
        self.row(self.rows_of[skill].start)
    }

    fn row(&self, row: usize) -> &[f32] {
        &self.vectors[row * self.width..][..self.width]
    }

    fn rescale(&self, cosine: f32) -> f32 {
        (cosine - self.floor) / (1.0 - self.floor)
    }

    pub fn similarities(&self, request: &[f32]) -> Similarities {
        let all = MatRef::from_row_major_slice(&self.vectors, self.vectors.len() / self.width, self.width);
        let cosines: Vec<f32> =
            (all * ColRef::from_slice(request)).iter().map(|&cosine| self.rescale(cosine)).collect();
        let largest = |cosines: &[f32]| cosines.iter().copied().fold(-1.0, f32::max);
        let centroid = |(rows, length): (&Range<usize>, &f32)| {
            let count = rows.len() as f32;
            let rescaled_length = ((length * length - self.floor * count * count) / (1.0 - self.floor)).max(1.0).sqrt();
            cosines[rows.clone()].iter().sum::<f32>() / rescaled_length
        };
        Similarities {
            summary: self.rows_of.iter().map(|rows| cosines[rows.start]).collect(),
            centroid: self.rows_of.iter().zip(&self.sum_lengths).map(centroid).collect(),
            nearest: self.rows_of.iter().map(|rows| largest(&cosines[rows.clone()])).collect(),
            ridge: self.ridge(&cosines[..self.owners.len()]),
            nearest_negative: largest(&cosines[self.owners.len()..self.small_talk_start]),
            nearest_small_talk: largest(&cosines[self.small_talk_start..]),
        }
    }

    /// How much of the request each skill's texts explain, once what they share with others' is discounted.
    fn ridge(&self, cosines: &[f32]) -> Vec<f32> {
        let mut nearest: Vec<usize> = (0..cosines.len()).collect();
        if nearest.len() > NEIGHBOURS {
            nearest.select_nth_unstable_by(NEIGHBOURS, |&a, &b| cosines[b].total_cmp(&cosines[a]).then(a.cmp(&b)));
            nearest.truncate(NEIGHBOURS);
        }
        let count = nearest.len();
        let rows: Vec<f32> = nearest.iter().flat_map(|&row| self.row(row)).copied().collect();
        let rows = MatRef::from_row_major_slice(&rows, count, self.width);
        let between = rows * rows.transpose();
        let kernel = |cosine: f32| (KERNEL_SHARPNESS * (cosine - 1.0)).exp();
        let gram =
            Mat::from_fn(count, count, |i, j| kernel(self.rescale(between[(i, j)])) + if i == j { RIDGE } else { 0.0 });

        let mut explained = vec![0.0; self.rows_of.len()];
        if let Ok(factors) = gram.llt(Side::Lower) {
            let weights = factors.solve(Mat::from_fn(count, 1, |i, _| kernel(cosines[nearest[i]])));
            nearest.iter().enumerate().for_each(|(i, &row)| explained[self.owners[row]] += weights[(i, 0)]);
        }
        explained
    }
}

fn without(mut vector: Vec<f32>, part: &[f32]) -> Vec<f32> {
    vector.iter_mut().zip(part).for_each(|(x, part)| *x -= part);
    normalise(vector)
}

fn sum(vectors: &[Vec<f32>]) -> Vec<f32> {
    let mut sum = vec![0.0; vectors.first().map_or(0, Vec::len)];
    vectors.iter().for_each(|vector| sum.iter_mut().zip(vector).for_each(|(sum, x)| *sum += x));
    sum
}

fn sum_length(vectors: &[Vec<f32>]) -> f32 {
    sum(vectors).iter().map(|x| x * x).sum::<f32>().sqrt()
}
