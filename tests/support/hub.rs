//! A Hugging Face on loopback, with one tiny Llama of random weights.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use tokenizers::pre_tokenizers::byte_level::ByteLevel;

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
    state: Arc<Mutex<(Weights, Vec<String>)>>,
}

impl Hub {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let state = hub.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || answer(stream, &state));
            }
        });
        hub
    }

    pub fn serve(&self, weights: Weights) {
        self.state.lock().unwrap().0 = weights;
    }

    /// Each request's line and headers, in lower case.
    pub fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().1.clone()
    }

    pub fn downloads_of_weights(&self) -> Vec<String> {
        self.requests()
            .into_iter()
            .filter(|head| head.starts_with("get") && head.contains("model.safetensors"))
            .collect()
    }
}

fn answer(mut stream: TcpStream, state: &Mutex<(Weights, Vec<String>)>) -> std::io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
    state.lock().unwrap().1.push(head.clone());
    let fault = if head.contains("model.safetensors") { state.lock().unwrap().0 } else { Weights::Whole };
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
    let headers =
        format!("X-Repo-Commit: abc123\r\nETag: \"{checksum}\"\r\nX-Linked-Size: {size}\r\nConnection: close");
    write!(stream, "HTTP/1.1 {status} OK\r\n{headers}\r\nContent-Length: {}\r\n\r\n", body.len())?;
    match fault {
        _ if head.starts_with("head") => Ok(()),
        Weights::Stalled => stream.write_all(&body[..body.len() / 2]).and_then(|()| stream.peek(&mut [0])).map(drop),
        Weights::Corrupt => stream.write_all(&vec![0; body.len()]),
        _ => stream.write_all(&body),
    }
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
