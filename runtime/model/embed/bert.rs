//! A BERT encoder on faer's matrix products. Texts are packed end to end instead of padded, so a
//! batch costs what its tokens do, and a text's vector does not depend on its neighbours.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use serde::Deserialize;

use super::weights::{Tensor, Weights};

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
        let width = self.settings.hidden_size;
        let (mut states, mut spans) = (Vec::new(), Vec::new());
        for tokens in texts {
            spans.push(states.len() / width..states.len() / width + tokens.len());
            for (position, &token) in tokens.iter().enumerate() {
                let [word, place, segment] =
                    [(&self.words, token as usize), (&self.positions, position), (&self.segments, 0)]
                        .map(|(table, row)| self.weights.row(table, row));
                states
                    .extend(word.iter().zip(place).zip(segment).map(|((word, place), segment)| word + place + segment));
            }
        }
        self.normalise(&mut states, &self.input_norm);
        for layer in &self.layers {
            let attended = self.attend(layer, &states, &spans);
            self.add_linear(&mut states, &layer.attended, &attended);
            self.normalise(&mut states, &layer.attended_norm);
            let mut wide = self.linear(&layer.widen, &states);
            wide.iter_mut().for_each(|x| *x = gelu(*x));
            self.add_linear(&mut states, &layer.narrow, &wide);
            self.normalise(&mut states, &layer.output_norm);
        }
        let pool = |span: Range<usize>| {
            let rows = states[span.start * width..span.end * width].chunks(width).take(if first_token_only {
                1
            } else {
                span.len()
            });
            rows.fold(vec![0.0; width], |mut sum, row| {
                add(&mut sum, row);
                sum
            })
        };
        spans.into_iter().map(pool).collect()
    }

    fn linear(&self, layer: &Affine, input: &[f32]) -> Vec<f32> {
        let mut output = vec![0.0; input.len() / layer.weight.columns * layer.weight.rows];
        self.add_linear(&mut output, layer, input);
        output
    }

    fn add_linear(&self, output: &mut [f32], layer: &Affine, input: &[f32]) {
        let (inputs, outputs) = (layer.weight.columns, layer.weight.rows);
        output.chunks_mut(outputs).for_each(|row| add(row, self.weights.values(&layer.bias)));
        let tokens = input.len() / inputs;
        // Tokens run down the columns, where faer's kernels are widest, and the weights are read as they lie.
        let input = MatRef::from_row_major_slice(input, tokens, inputs).to_owned();
        let mut product = faer::Mat::zeros(tokens, outputs);
        matmul(&mut product, Accum::Replace, &input, self.weights.matrix(&layer.weight).transpose(), 1.0, Par::Seq);
        let mut output = MatMut::from_row_major_slice_mut(output, tokens, outputs);
        output += &product;
    }

    fn attend(&self, layer: &Layer, states: &[f32], spans: &[Range<usize>]) -> Vec<f32> {
        let width = self.settings.hidden_size;
        let (tokens, head_width) = (states.len() / width, width / self.settings.num_attention_heads);
        let projected = [&layer.query, &layer.key, &layer.value].map(|projection| self.linear(projection, states));
        let mut attended = vec![0.0; states.len()];
        let mut scores = Vec::new();
        for (span, head) in spans.iter().flat_map(|span| (0..width).step_by(head_width).map(move |head| (span, head))) {
            let length = span.len();
            let [query, key, value] = projected.each_ref().map(|all| {
                MatRef::from_row_major_slice(all, tokens, width).submatrix(span.start, head, length, head_width)
            });
            scores.resize(length * length, 0.0);
            let scale = (head_width as f32).sqrt().recip();
            matmul(
                MatMut::from_row_major_slice_mut(&mut scores, length, length),
                Accum::Replace,
                query,
                key.transpose(),
                scale,
                Par::Seq,
            );
            scores.chunks_mut(length).for_each(softmax);
            let output = MatMut::from_row_major_slice_mut(&mut attended, tokens, width)
                .submatrix_mut(span.start, head, length, head_width);
            matmul(output, Accum::Replace, MatRef::from_row_major_slice(&scores, length, length), value, 1.0, Par::Seq);
        }
        attended
    }

    fn normalise(&self, states: &mut [f32], norm: &Affine) {
        let (scales, shifts) = (self.weights.values(&norm.weight), self.weights.values(&norm.bias));
        let width = scales.len() as f32;
        for row in states.chunks_mut(scales.len()) {
            let mean = row.iter().sum::<f32>() / width;
            let variance = row.iter().map(|x| (x - mean) * (x - mean)).sum::<f32>() / width;
            let inverse_spread = (variance + self.settings.layer_norm_eps).sqrt().recip();
            for ((x, scale), shift) in row.iter_mut().zip(scales).zip(shifts) {
                *x = (*x - mean) * inverse_spread * scale + shift;
            }
        }
    }
}

fn add(sum: &mut [f32], more: &[f32]) {
    sum.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}

fn softmax(row: &mut [f32]) {
    let largest = row.iter().copied().fold(f32::MIN, f32::max);
    row.iter_mut().for_each(|x| *x = (*x - largest).exp());
    let total: f32 = row.iter().sum();
    row.iter_mut().for_each(|x| *x /= total);
}

/// With Abramowitz and Stegun's formula 7.1.28 for erf, which is good to 3e-7 and, having no `exp`, vectorises.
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
