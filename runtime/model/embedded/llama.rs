//! The Llama network. Unlike candle's stock one, it can go back to any earlier token and score several
//! positions in one pass, which the prompt cache and guessing ahead depend on.

use candle_core::quantized::QTensor;
use candle_core::{Device, Tensor};
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use rayon::prelude::*;

use super::Fault;
use super::gguf::{Gguf, Linear};
use crate::model::math::{exp, softmax};

/// A memory grows by this many tokens at a time. Doubling would waste hundreds of megabytes.
const GROWTH_TOKENS: usize = 64;

pub struct Llama {
    shape: Shape,
    embeddings: QTensor,
    layers: Vec<Layer>,
    output_norm: Vec<f32>,
    output: Linear,
}

#[derive(Clone, Copy)]
struct Shape {
    width: usize,
    head_width: usize,
    /// Several heads of queries may share one of keys and values.
    key_heads: usize,
    epsilon: f32,
    rotation_base: f32,
}

struct Layer {
    attention_norm: Vec<f32>,
    query: Linear,
    key: Linear,
    value: Linear,
    attended: Linear,
    widening_norm: Vec<f32>,
    gate: Linear,
    widen: Linear,
    narrow: Linear,
}

/// The tokens that the network has read, with what each layer's heads made of them.
#[derive(Default)]
pub struct Memory {
    tokens: Vec<u32>,
    heads: Vec<Head>,
}

/// A row for each token.
#[derive(Default)]
struct Head {
    keys: Vec<f32>,
    values: Vec<f32>,
}

impl Memory {
    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    pub fn rewind(&mut self, tokens: usize) {
        for rows in self.heads.iter_mut().flat_map(|head| [&mut head.keys, &mut head.values]) {
            rows.truncate(rows.len() / self.tokens.len().max(1) * tokens);
        }
        self.tokens.truncate(tokens);
    }

    pub fn bytes(&self) -> usize {
        self.heads.iter().map(|head| 2 * head.keys.capacity() * size_of::<f32>()).sum()
    }
}

impl Llama {
    pub fn load(file: &Gguf, vocabulary: usize) -> Result<Self, Fault> {
        let architecture = file.text("general.architecture").unwrap_or_default();
        if architecture != "llama" || file.has("rope_freqs.weight") {
            return Err(format!("its architecture is `{architecture}`, and only plain `llama` runs in process; serve it with Ollama or llama.cpp instead").into());
        }
        let (width, wide) = (file.count("llama.embedding_length")?, file.count("llama.feed_forward_length")?);
        let heads = file.count("llama.attention.head_count")?;
        let shape = Shape {
            width,
            head_width: width / heads,
            key_heads: file.count("llama.attention.head_count_kv").unwrap_or(heads),
            epsilon: file.real("llama.attention.layer_norm_rms_epsilon").unwrap_or(1e-5),
            rotation_base: file.real("llama.rope.freq_base").unwrap_or(1e4),
        };
        if !width.is_multiple_of(2 * heads) || !heads.is_multiple_of(shape.key_heads) {
            return Err("its heads do not divide its width".into());
        }
        let layer = |number| {
            let name = |part| format!("blk.{number}.{part}.weight");
            Ok::<_, Fault>(Layer {
                attention_norm: file.vector(&name("attn_norm"), width)?,
                query: file.linear(&name("attn_q"), width, width)?,
                key: file.linear(&name("attn_k"), shape.key_heads * shape.head_width, width)?,
                value: file.linear(&name("attn_v"), shape.key_heads * shape.head_width, width)?,
                attended: file.linear(&name("attn_output"), width, width)?,
                widening_norm: file.vector(&name("ffn_norm"), width)?,
                gate: file.linear(&name("ffn_gate"), wide, width)?,
                widen: file.linear(&name("ffn_up"), wide, width)?,
                narrow: file.linear(&name("ffn_down"), width, wide)?,
            })
        };
        let output = if file.has("output.weight") { "output.weight" } else { "token_embd.weight" };
        Ok(Self {
            embeddings: file.tensor("token_embd.weight", &[vocabulary, width])?,
            output_norm: file.vector("output_norm.weight", width)?,
            output: file.linear(output, vocabulary, width)?,
            layers: (0..file.count("llama.block_count")?).into_par_iter().map(layer).collect::<Result<_, _>>()?,
            shape,
        })
    }

    pub fn bytes_per_token(&self) -> usize {
        2 * self.layers.len() * self.shape.key_heads * self.shape.head_width * size_of::<f32>()
    }

    /// Reads `tokens` into `memory`. Returns, for each of the last `scored`, the logits of the token after it.
    pub fn read(&self, tokens: &[u32], memory: &mut Memory, scored: usize) -> Result<Vec<f32>, Fault> {
        let shape = self.shape;
        let turns = shape.turns(memory.tokens.len(), tokens.len());
        let mut states: Vec<f32> =
            self.embeddings.embedding(&Tensor::new(tokens, &Device::Cpu)?)?.flatten_all()?.to_vec1()?;
        memory.heads.resize_with(self.layers.len() * shape.key_heads, Head::default);
        for (layer, heads) in self.layers.iter().zip(memory.heads.chunks_mut(shape.key_heads)) {
            let normal = shape.normalised(&states, &layer.attention_norm);
            let (mut queries, mut keys) = (layer.query.apply(&normal)?, layer.key.apply(&normal)?);
            shape.rotate(&mut queries, &turns);
            shape.rotate(&mut keys, &turns);
            let attended = shape.attend(heads, &queries, &keys, &layer.value.apply(&normal)?);
            add(&mut states, &layer.attended.apply(&attended)?);

            let normal = shape.normalised(&states, &layer.widening_norm);
            let mut wide = layer.widen.apply(&normal)?;
            gate(&mut wide, &layer.gate.apply(&normal)?);
            add(&mut states, &layer.narrow.apply(&wide)?);
        }
        memory.tokens.extend(tokens);
        match &states[(tokens.len() - scored) * shape.width..] {
            [] => Ok(Vec::new()),
            last => self.output.apply(&shape.normalised(last, &self.output_norm)),
        }
    }
}

impl Shape {
    fn normalised(self, states: &[f32], scales: &[f32]) -> Vec<f32> {
        let mut normal = states.to_vec();
        for state in normal.chunks_exact_mut(self.width) {
            let factor =
                (faer::ColRef::from_slice(state).squared_norm_l2() / self.width as f32 + self.epsilon).sqrt().recip();
            state.iter_mut().zip(scales).for_each(|(x, scale)| *x *= factor * scale);
        }
        normal
    }

    /// For each position, the sine and cosine by which each pair of a head's values is turned.
    fn turns(self, first: usize, count: usize) -> Vec<Vec<(f32, f32)>> {
        let speed = |at: usize| self.rotation_base.powf(-(at as f32) / self.head_width as f32);
        let of = |position: usize| {
            (0..self.head_width).step_by(2).map(|at| (position as f32 * speed(at)).sin_cos()).collect()
        };
        (first..first + count).map(of).collect()
    }

    fn rotate(self, rows: &mut [f32], turns: &[Vec<(f32, f32)>]) {
        for (row, turns) in rows.chunks_exact_mut(rows.len() / turns.len()).zip(turns) {
            for head in row.chunks_exact_mut(self.head_width) {
                for ([a, b], (sin, cos)) in head.as_chunks_mut().0.iter_mut().zip(turns) {
                    (*a, *b) = (*a * cos - *b * sin, *a * sin + *b * cos);
                }
            }
        }
    }

    fn attend(self, heads: &mut [Head], queries: &[f32], keys: &[f32], values: &[f32]) -> Vec<f32> {
        let (tokens, share) = (queries.len() / self.width, self.width / self.key_heads);
        let queries = MatRef::from_row_major_slice(queries, tokens, self.width);
        let of_head = |(number, head): (usize, &mut Head)| {
            for (kept, new) in [(&mut head.keys, keys), (&mut head.values, values)] {
                let needed = (kept.len() + tokens * self.head_width).next_multiple_of(GROWTH_TOKENS * self.head_width);
                kept.reserve_exact(needed - kept.len());
                new.chunks_exact(self.head_width).skip(number).step_by(self.key_heads).for_each(|row| kept.extend(row));
            }
            let queries = queries.subcols(number * share, share);
            pulp::Arch::new().dispatch(
                #[inline(always)]
                || head.attend(queries, self.head_width),
            )
        };
        let parts: Vec<Vec<f32>> = heads.par_iter_mut().enumerate().map(of_head).collect();
        let mut attended = Vec::with_capacity(tokens * self.width);
        (0..tokens).for_each(|token| parts.iter().for_each(|part| attended.extend(&part[token * share..][..share])));
        attended
    }
}

impl Head {
    /// `queries` has a row for each of the newest tokens, holding every head that shares this one.
    #[inline(always)]
    fn attend(&self, queries: MatRef<'_, f32>, width: usize) -> Vec<f32> {
        let (tokens, length) = (queries.nrows(), self.keys.len() / width);
        let keys = MatRef::from_row_major_slice(&self.keys, length, width);
        let values = MatRef::from_row_major_slice(&self.values, length, width);
        let (mut attended, mut scores) = (vec![0.0; tokens * queries.ncols()], vec![0.0; tokens * length]);
        for start in (0..queries.ncols()).step_by(width) {
            let by_query = MatMut::from_column_major_slice_mut(&mut scores, length, tokens);
            matmul(
                by_query,
                Accum::Replace,
                keys,
                queries.subcols(start, width).transpose(),
                (width as f32).sqrt().recip(),
                Par::Seq,
            );
            for (scores, visible) in scores.chunks_exact_mut(length).zip(length - tokens + 1..) {
                softmax(&mut scores[..visible]);
                scores[visible..].fill(0.0);
            }
            let own =
                MatMut::from_column_major_slice_mut(&mut attended, queries.ncols(), tokens).subrows_mut(start, width);
            matmul(
                own,
                Accum::Replace,
                values.transpose(),
                MatRef::from_column_major_slice(&scores, length, tokens),
                1.0,
                Par::Seq,
            );
        }
        attended
    }
}

fn add(states: &mut [f32], change: &[f32]) {
    states.iter_mut().zip(change).for_each(|(state, change)| *state += change);
}

/// SwiGLU: each value is scaled by its gate times that gate's sigmoid.
fn gate(values: &mut [f32], gates: &[f32]) {
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            for (value, &gate) in values.iter_mut().zip(gates) {
                let small = exp(-gate.abs());
                *value *= gate * if gate < 0.0 { small } else { 1.0 } / (1.0 + small);
            }
        },
    );
}
