//! A Hugging Face on loopback, with one tiny Llama of random weights.

use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use tokenizers::pre_tokenizers::byte_level::ByteLevel;

use super::{Reply, ScriptedServer, bytes};

const WIDTH: usize = 256;
const VOCABULARY: usize = 320;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Weights {
    #[default]
    Whole,
    /// Half is sent, and then nothing.
    Stalled,
    Corrupt,
    /// Said to be larger than any disk.
    Huge,
}

pub struct Hub {
    pub url: String,
    server: ScriptedServer,
    weights: Arc<Mutex<Weights>>,
}

impl Hub {
    pub fn start() -> Self {
        let weights = Arc::new(Mutex::new(Weights::Whole));
        let current = weights.clone();
        let server = ScriptedServer::answering(move |request| answer(&request.head, *current.lock().unwrap()));
        Self { url: server.origin(), server, weights }
    }

    pub fn serve(&self, weights: Weights) {
        *self.weights.lock().unwrap() = weights;
    }

    /// Each request's line and headers, in lower case.
    pub fn requests(&self) -> Vec<String> {
        self.server.received().into_iter().map(|request| request.head).collect()
    }

    pub fn downloads_of_weights(&self) -> Vec<String> {
        self.requests()
            .into_iter()
            .filter(|head| head.starts_with("get") && head.contains("model.safetensors"))
            .collect()
    }
}

fn answer(head: &str, weights_are: Weights) -> Reply {
    let fault = if head.contains("model.safetensors") { weights_are } else { Weights::Whole };
    let mut body = match () {
        () if head.contains("config.json") => config(if head.contains("/other/") { "gpt2" } else { "llama" }),
        () if head.contains("tokenizer.json") => tokenizer(),
        () => weights(),
    };
    let checksum: String = Sha256::digest(&body).iter().map(|byte| format!("{byte:02x}")).collect();
    let size = if fault == Weights::Huge { 1 << 58 } else { body.len() };
    let start = head.split_once("range: bytes=").map(|(_, range)| range.split('-').next().unwrap().parse().unwrap());
    body.drain(..start.unwrap_or(0));
    let status = if start.is_some() { 206 } else { 200 };
    let length = body.len();
    let reply = match fault {
        _ if head.starts_with("head") => bytes(status, []),
        Weights::Stalled => bytes(status, &body[..length / 2]).then_stall(),
        Weights::Corrupt => bytes(status, vec![0; length]),
        _ => bytes(status, body),
    };
    reply.header(&format!(
        "X-Repo-Commit: abc123\r\nETag: \"{checksum}\"\r\nX-Linked-Size: {size}\r\nContent-Length: {length}"
    ))
}

fn config(kind: &str) -> Vec<u8> {
    let config = json!({
        "model_type": kind, "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1,
        "num_attention_heads": 4, "num_key_value_heads": 4, "max_position_embeddings": 4096,
        "rms_norm_eps": 1e-5, "rope_theta": 1e4, "bos_token_id": 0, "eos_token_id": 1,
    });
    config.to_string().into_bytes()
}

fn tokenizer() -> Vec<u8> {
    let mut bytes: Vec<String> = ByteLevel::alphabet().iter().map(char::to_string).collect();
    bytes.sort();
    let tokens = ["<|im_start|>".into(), "<|im_end|>".into()]
        .into_iter()
        .chain(bytes)
        .chain((10..).map(|number: u32| format!("w{number}")));
    let vocabulary: Map<String, Value> = tokens.zip((0..VOCABULARY).map(Value::from)).collect();
    let tokenizer = json!({
        "added_tokens": [{"id": 0, "special": true}, {"id": 1, "special": true}],
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
        "model": {"vocab": vocabulary, "merges": []},
    });
    tokenizer.to_string().into_bytes()
}

fn weights() -> Vec<u8> {
    let matrices = ["self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"];
    let norms = ["layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm"];
    let shapes = (matrices.iter().map(|name| (format!("layers.0.{name}_proj"), vec![WIDTH, WIDTH])))
        .chain(norms.map(|name| (name.to_owned(), vec![WIDTH])))
        .chain([("embed_tokens".to_owned(), vec![VOCABULARY, WIDTH])]);
    let (mut index, mut data, mut random) = (Map::new(), Vec::new(), 1_u32);
    for (name, shape) in shapes {
        let start = data.len();
        for _ in 0..shape.iter().product() {
            random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            data.extend((random as i32 as f32 / 2e9).to_le_bytes());
        }
        index.insert(
            format!("model.{name}.weight"),
            json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]}),
        );
    }
    let header = Value::Object(index).to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat()
}
