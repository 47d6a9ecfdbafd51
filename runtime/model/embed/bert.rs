//! A BERT encoder on faer's matrix products. Texts are packed end to end instead of padded, so a
//! batch costs what its tokens do, and a text's vector does not depend on its neighbours.

use std::convert::identity;
use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use serde::Deserialize;

use super::weights::{Tensor, Weights};
use crate::model::math::softmax;

#[derive(Deserialize)]
pub struct Settings {
    model_type: String,
    hidden_act: String,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    layer_norm_eps: f32,
}

/// A weight and a bias: a linear layer, or a layer norm.
struct Affine {
    weight: Tensor,
    bias: Tensor,
}

struct Layer {
    query: Affine,
    key: Affine,
    value: Affine,
    attended: Affine,
    attended_norm: Affine,
    widen: Affine,
    narrow: Affine,
    output_norm: Affine,
}

pub struct Bert {
    settings: Settings,
    weights: Weights,
    words: Tensor,
    positions: Tensor,
    segments: Tensor,
    input_norm: Affine,
    layers: Vec<Layer>,
}

impl Bert {
    pub fn new(settings: Settings, weights: Weights) -> Result<Self, String> {
        let (width, wide) = (settings.hidden_size, settings.intermediate_size);
        if settings.model_type != "bert" || settings.hidden_act != "gelu" || settings.num_attention_heads == 0 {
            return Err(format!(
                "it is a `{}` model, and only `bert` runs in process; serve it and name the endpoint instead",
                settings.model_type
            ));
        }
        let affine = |name: &str, inputs, outputs| {
            Ok::<_, String>(Affine {
                weight: weights.tensor(&format!("{name}.weight"), inputs)?,
                bias: weights.tensor(&format!("{name}.bias"), outputs)?,
            })
        };
        let layer = |number| {
            let part = |name, inputs, outputs| affine(&format!("encoder.layer.{number}.{name}"), inputs, outputs);
            Ok::<_, String>(Layer {
                query: part("attention.self.query", width, width)?,
                key: part("attention.self.key", width, width)?,
                value: part("attention.self.value", width, width)?,
                attended: part("attention.output.dense", width, width)?,
                attended_norm: part("attention.output.LayerNorm", width, width)?,
                widen: part("intermediate.dense", width, wide)?,
                narrow: part("output.dense", wide, width)?,
                output_norm: part("output.LayerNorm", width, width)?,
            })
        };
        Ok(Self {
            words: weights.tensor("embeddings.word_embeddings.weight", width)?,
            positions: weights.tensor("embeddings.position_embeddings.weight", width)?,
            segments: weights.tensor("embeddings.token_type_embeddings.weight", width)?,
            input_norm: affine("embeddings.LayerNorm", width, width)?,
            layers: (0..settings.num_hidden_layers).map(layer).collect::<Result<_, _>>()?,
            settings,
            weights,
        })
    }

    pub fn max_tokens(&self) -> usize {
        self.positions.rows
    }

    pub fn vocabulary(&self) -> usize {
        self.words.rows
    }

    /// For each text, the sum of its tokens' vectors, or only the first token's.
    pub fn encode(&self, texts: &[Vec<u32>], first_token_only: bool) -> Vec<Vec<f32>> {
        // All of the pass is inlined here and so compiled for the processor's widest vectors. Narrow
        // code between faer's kernels would be several times slower than it is alone.
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || self.forward(texts, first_token_only),
        )
    }

    #[inline(always)]
    fn forward(&self, texts: &[Vec<u32>], first_token_only: bool) -> Vec<Vec<f32>> {
        let Settings { hidden_size: width, intermediate_size, .. } = self.settings;
        let tokens = texts.iter().map(Vec::len).sum();
        // A row for each token. faer's matrices lie by column, and its kernels are fastest that way round.
        let [mut states, mut attended, query, key, value] = [(); 5].map(|()| Mat::zeros(tokens, width));
        let (mut projected, mut wide) = ([query, key, value], Mat::zeros(tokens, intermediate_size));

        let mut spans: Vec<Range<usize>> = Vec::new();
        for text in texts {
            let start = spans.last().map_or(0, |last| last.end);
            spans.push(start..start + text.len());
            for (position, &token) in text.iter().enumerate() {
                let rows = [(&self.words, token as usize), (&self.positions, position), (&self.segments, 0)];
                let [word, place, segment] = rows.map(|(table, row)| self.weights.row(table, row));
                (0..width).for_each(|at| states[(start + position, at)] = word[at] + place[at] + segment[at]);
            }
        }
        self.normalise(&mut states, &self.input_norm);
        for layer in &self.layers {
            for (output, projection) in projected.iter_mut().zip([&layer.query, &layer.key, &layer.value]) {
                self.linear(output, Accum::Replace, projection, &states, identity);
            }
            self.attend(&mut attended, &projected, &spans);
            self.linear(&mut states, Accum::Add, &layer.attended, &attended, identity);
            self.normalise(&mut states, &layer.attended_norm);
            self.linear(&mut wide, Accum::Replace, &layer.widen, &states, gelu);
            self.linear(&mut states, Accum::Add, &layer.narrow, &wide, identity);
            self.normalise(&mut states, &layer.output_norm);
        }
        let pool = |span: Range<usize>| {
            let end = if first_token_only { span.start + 1 } else { span.end };
            (0..width).map(|at| states.col_as_slice(at)[span.start..end].iter().sum()).collect()
        };
        spans.into_iter().map(pool).collect()
    }

    #[inline(always)]
    fn linear(&self, output: &mut Mat<f32>, accum: Accum, layer: &Affine, input: &Mat<f32>, then: impl Fn(f32) -> f32) {
        // A lone request waits on the weights coming from memory, which two cores fetch faster than one.
        let half = output.ncols() / 2;
        let (left, right) = output.as_mut().split_at_col_mut(half);
        let (left_weights, right_weights) = self.weights.matrix(&layer.weight).transpose().split_at_col(half);
        let product =
            |output: MatMut<'_, f32>, weights: MatRef<'_, f32>| matmul(output, accum, input, weights, 1.0, Par::Seq);
        rayon::join(|| product(left, left_weights), || product(right, right_weights));
        for (at, bias) in self.weights.values(&layer.bias).iter().enumerate() {
            for x in output.col_as_slice_mut(at) {
                *x = then(*x + bias);
            }
        }
    }

    #[inline(always)]
    fn attend(&self, output: &mut Mat<f32>, projected: &[Mat<f32>; 3], spans: &[Range<usize>]) {
        let head_width = self.settings.hidden_size / self.settings.num_attention_heads;
        let scale = (head_width as f32).sqrt().recip();
        for span in spans {
            // A column for each query, so that its softmax runs over adjacent values.
            let mut scores = Mat::zeros(span.len(), span.len());
            for head in (0..self.settings.hidden_size).step_by(head_width) {
                let [query, key, value] =
                    projected.each_ref().map(|all| all.submatrix(span.start, head, span.len(), head_width));
                matmul(&mut scores, Accum::Replace, key, query.transpose(), scale, Par::Seq);
                for at in 0..span.len() {
                    softmax(scores.col_as_slice_mut(at));
                }
                let own = output.submatrix_mut(span.start, head, span.len(), head_width);
                matmul(own, Accum::Replace, scores.transpose(), value, 1.0, Par::Seq);
            }
        }
    }

    #[inline(always)]
    fn normalise(&self, states: &mut Mat<f32>, norm: &Affine) {
        let width = states.ncols();
        let (mut means, mut factors) = (vec![0.0; states.nrows()], vec![0.0; states.nrows()]);
        for at in 0..width {
            means.iter_mut().zip(states.col_as_slice(at)).for_each(|(mean, x)| *mean += x / width as f32);
        }
        for at in 0..width {
            let column = states.col_as_slice(at).iter().zip(&means);
            factors.iter_mut().zip(column).for_each(|(squares, (x, mean))| *squares += (x - mean) * (x - mean));
        }
        factors
            .iter_mut()
            .for_each(|squares| *squares = f32::sqrt(*squares / width as f32 + self.settings.layer_norm_eps).recip());
        for (at, (scale, shift)) in
            self.weights.values(&norm.weight).iter().zip(self.weights.values(&norm.bias)).enumerate()
        {
            let column = states.col_as_slice_mut(at).iter_mut().zip(means.iter().zip(&factors));
            column.for_each(|(x, (mean, factor))| *x = (*x - mean) * factor * scale + shift);
        }
    }
}

/// With Abramowitz and Stegun's formula 7.1.28 for erf, which is good to 3e-7 and, having no `exp`, vectorises.
#[inline(always)]
fn gelu(x: f32) -> f32 {
    let z = (x.abs() * std::f32::consts::FRAC_1_SQRT_2).min(6.0);
    let series = 1.0
        + z * (0.070_523_08
            + z * (0.042_282_01
                + z * (0.009_270_527 + z * (0.000_152_014_3 + z * (0.000_276_567_2 + z * 0.000_043_063_8)))));
    let fourth = (series * series) * (series * series);
    let erf = 1.0 - ((fourth * fourth) * (fourth * fourth)).recip();
    0.5 * (x + x.abs() * erf)
}
