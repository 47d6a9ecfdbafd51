//! Turns a Llama model as Hugging Face publishes it into one small GGUF file, which llama.cpp reads too.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use candle_core::quantized::gguf_file::{self, Value as Entry};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device, Tensor};
use rayon::prelude::*;
use safetensors::tensor::Metadata;
use serde::Deserialize;
use serde_json::Value;

use super::Fault;
use super::vocabulary::SMOLLM_SPLIT;
use crate::model::hub::FILES;

const MAX_HEADER_BYTES: u64 = 16 << 20;
const EMBEDDINGS: &str = "model.embed_tokens.weight";
/// Each layer's tensors, as Hugging Face and as GGUF name them.
const LAYER_TENSORS: [(&str, &str); 9] = [
    ("input_layernorm", "attn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("post_attention_layernorm", "ffn_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

#[derive(Deserialize)]
struct Settings {
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: std::num::NonZeroU32,
    num_key_value_heads: u32,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    rope_theta: f32,
    bos_token_id: u32,
    eos_token_id: u32,
}

/// What goes into the file besides the weights.
pub struct Description {
    settings: Settings,
    tokenizer: Value,
}

impl Description {
    /// Needs only the small files, so that a model that cannot run is refused before its weights are fetched.
    pub fn read(folder: &Path) -> Result<Self, Fault> {
        let read = |name| Ok::<Value, Fault>(serde_json::from_slice(&std::fs::read(folder.join(name))?)?);
        let (config, tokenizer) = (read(FILES[0])?, read(FILES[1])?);
        let splits = &tokenizer["pre_tokenizer"]["pretokenizers"];
        let is_like_smollm = config["model_type"] == "llama"
            && config["rope_scaling"].is_null()
            && config["attention_bias"] != true
            && (splits[0]["type"] == "Digits" && splits[1]["type"] == "ByteLevel");
        if !is_like_smollm {
            return Err(
                "only SmolLM2 and models built like it run in process; serve this one with Ollama or llama.cpp instead"
                    .into(),
            );
        }
        Ok(Self {
            settings: serde_json::from_value(config).map_err(|error| format!("config.json: {error}"))?,
            tokenizer,
        })
    }

    fn entries(&self) -> Result<Vec<(&'static str, Entry)>, Fault> {
        let (settings, model) = (&self.settings, &self.tokenizer["model"]);
        let text = |text: &str| Entry::String(text.to_owned());
        let mut tokens: Vec<(&String, &Value)> =
            model["vocab"].as_object().ok_or("tokenizer.json has no vocabulary")?.iter().collect();
        tokens.sort_by_key(|(_, id)| id.as_u64());
        let added = self.tokenizer["added_tokens"].as_array().map_or(&[][..], Vec::as_slice);
        let kind = |id: &Value| {
            Entry::I32(if added.iter().any(|token| token["id"] == *id && token["special"] == true) { 3 } else { 1 })
        };
        let merge = |merge: &Value| match merge.as_str() {
            Some(pair) => text(pair),
            None => text(&[&merge[0], &merge[1]].map(|half| half.as_str().unwrap_or_default()).join(" ")),
        };
        Ok(vec![
            ("general.architecture", text("llama")),
            ("llama.block_count", Entry::U32(settings.num_hidden_layers)),
            ("llama.context_length", Entry::U32(settings.max_position_embeddings)),
            ("llama.embedding_length", Entry::U32(settings.hidden_size)),
            ("llama.feed_forward_length", Entry::U32(settings.intermediate_size)),
            ("llama.attention.head_count", Entry::U32(settings.num_attention_heads.get())),
            ("llama.attention.head_count_kv", Entry::U32(settings.num_key_value_heads)),
            ("llama.attention.layer_norm_rms_epsilon", Entry::F32(settings.rms_norm_eps)),
            ("llama.rope.freq_base", Entry::F32(settings.rope_theta)),
            ("tokenizer.ggml.model", text("gpt2")),
            ("tokenizer.ggml.pre", text(SMOLLM_SPLIT)),
            ("tokenizer.ggml.bos_token_id", Entry::U32(settings.bos_token_id)),
            ("tokenizer.ggml.eos_token_id", Entry::U32(settings.eos_token_id)),
            ("tokenizer.ggml.add_bos_token", Entry::Bool(false)),
            ("tokenizer.ggml.tokens", Entry::Array(tokens.iter().map(|(token, _)| text(token)).collect())),
            ("tokenizer.ggml.token_type", Entry::Array(tokens.iter().map(|(_, id)| kind(id)).collect())),
            (
                "tokenizer.ggml.merges",
                Entry::Array(model["merges"].as_array().into_iter().flatten().map(merge).collect()),
            ),
        ])
    }
}

/// `on_tensor` hears of each tensor done, with their number, and says whether to go on.
pub fn quantise(folder: &Path, output: &File, on_tensor: &(dyn Fn(usize) -> bool + Sync)) -> Result<(), Fault> {
    let description = Description::read(folder)?;
    let source = Source::open(&folder.join(FILES[2]))?;
    let settings = &description.settings;
    let head = if source.index.info("lm_head.weight").is_some() { "lm_head.weight" } else { EMBEDDINGS };
    let outer =
        [(head, "output.weight"), (EMBEDDINGS, "token_embd.weight"), ("model.norm.weight", "output_norm.weight")];
    let mut names = outer.map(|(from, to)| (from.to_owned(), to.to_owned())).to_vec();
    for layer in 0..settings.num_hidden_layers.min(source.index.tensors().len() as u32) {
        names.extend(
            LAYER_TENSORS
                .map(|(from, to)| (format!("model.layers.{layer}.{from}.weight"), format!("blk.{layer}.{to}.weight"))),
        );
    }
    let convert = |(from, to): &(String, String)| {
        let mut tensor = source.tensor(from)?;
        if to.contains("attn_q") || to.contains("attn_k") {
            // GGUF pairs neighbours for rotation, where Hugging Face pairs the two halves of a head.
            let ((rows, columns), half) =
                (tensor.dims2()?, (settings.hidden_size / settings.num_attention_heads / 2).max(1) as usize);
            tensor = tensor.reshape((rows / half / 2, 2, half, columns))?.transpose(1, 2)?.reshape((rows, columns))?;
        }
        let kind = match tensor.dims() {
            [_] => GgmlDType::F32,
            // Only a row of the embeddings is read at a time, so their size costs no speed.
            [_, columns] if columns.is_multiple_of(GgmlDType::Q4K.block_size()) && to != "token_embd.weight" => {
                GgmlDType::Q4K
            }
            _ => GgmlDType::Q8_0,
        };
        let quantised = QTensor::quantize(&tensor, kind)?;
        on_tensor(names.len()).then_some(quantised).ok_or(Fault::from("cancelled"))
    };
    let tensors: Vec<QTensor> = names.par_iter().with_max_len(1).map(convert).collect::<Result<_, _>>()?;

    let entries = description.entries()?;
    let entries: Vec<(&str, &Entry)> = entries.iter().map(|(key, entry)| (*key, entry)).collect();
    let tensors: Vec<(&str, &QTensor)> = names.iter().map(|(_, name)| &**name).zip(&tensors).collect();
    let mut writer = BufWriter::new(output);
    gguf_file::write(&mut writer, &entries, &tensors)?;
    writer.flush()?;
    Ok(output.sync_all()?)
}

/// Read a tensor at a time and not mapped, since gigabytes of mapped pages would count as resident.
struct Source {
    file: File,
    index: Metadata,
    data_start: u64,
}

impl Source {
    fn open(path: &Path) -> Result<Self, Fault> {
        let (file, mut length) = (File::open(path)?, [0; size_of::<u64>()]);
        file.read_exact_at(&mut length, 0)?;
        let mut header = vec![0; u64::from_le_bytes(length).min(MAX_HEADER_BYTES) as usize];
        file.read_exact_at(&mut header, length.len() as u64)?;
        Ok(Self { index: serde_json::from_slice(&header)?, data_start: (length.len() + header.len()) as u64, file })
    }

    fn tensor(&self, name: &str) -> Result<Tensor, Fault> {
        let info = self.index.info(name).ok_or_else(|| format!("its weights have no `{name}`"))?;
        let mut bytes = vec![0; info.data_offsets.1 - info.data_offsets.0];
        self.file.read_exact_at(&mut bytes, self.data_start + info.data_offsets.0 as u64)?;
        let stored = Tensor::from_raw_buffer(&bytes, info.dtype.try_into()?, &info.shape, &Device::Cpu)?;
        drop(bytes);
        Ok(stored.to_dtype(DType::F32)?)
    }
}
