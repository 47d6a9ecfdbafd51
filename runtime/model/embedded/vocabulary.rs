//! Text to tokens and back, and a conversation in ChatML.

use candle_core::quantized::tokenizer::TokenizerFromGguf;
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use tokenizers::Tokenizer;
use tokenizers::pre_tokenizers::{byte_level::ByteLevel, digits::Digits, sequence::Sequence};

use super::Fault;
use super::gguf::Gguf;
use crate::model::ChatRequest;
use crate::protocol::Message;

/// GGUF's name for splitting off each digit before the usual byte-level split.
pub const SMOLLM_SPLIT: &str = "smollm";

pub struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
    start: u32,
}

/// Each message's role and text, starting with the system's.
pub type Dialogue = Vec<(&'static str, String)>;

pub fn dialogue(request: ChatRequest<'_>) -> Dialogue {
    let role = |message: &Message| if matches!(message, Message::Assistant { .. }) { "assistant" } else { "user" };
    let messages = request.messages.iter().map(|message| (role(message), message.text().to_owned()));
    [("system", request.system.to_owned())].into_iter().chain(messages).collect()
}

impl Vocabulary {
    pub fn load(file: &Gguf) -> Result<Self, Fault> {
        if file.text("tokenizer.ggml.model") != Some("gpt2") {
            return Err(
                "only a byte-level BPE tokenizer runs in process; serve it with Ollama or llama.cpp instead".into()
            );
        }
        let mut tokenizer = Tokenizer::from_gguf(&file.content)?;
        if file.text("tokenizer.ggml.pre") == Some(SMOLLM_SPLIT) {
            let splits = vec![Digits::new(true).into(), ByteLevel::new(false, true, true).into()];
            tokenizer.with_pre_tokenizer(Some(Sequence::new(splits)));
        }
        // A user or a result that writes `<|im_end|>` has written those characters, and ended nothing.
        tokenizer.set_encode_special_tokens(true);
        let (start, end) = (tokenizer.token_to_id("<|im_start|>").zip(tokenizer.token_to_id("<|im_end|>")))
            .ok_or("only a ChatML model runs in process; serve it with Ollama or llama.cpp instead")?;
        let spellings = llguidance::token_bytes_from_tokenizer_json(&serde_json::to_value(&tokenizer)?)?;
        Ok(Self { trie: TokTrie::from(&TokRxInfo::new(spellings.len() as u32, end), &spellings), tokenizer, start })
    }

    pub fn size(&self) -> usize {
        self.trie.vocab_size()
    }

    /// Up to where the assistant's reply begins.
    pub fn prompt(&self, dialogue: &Dialogue) -> Vec<u32> {
        let mut tokens = Vec::new();
        for (role, text) in dialogue.iter().filter(|(role, text)| *role != "system" || !text.is_empty()) {
            tokens.extend(
                [
                    vec![self.start],
                    self.tokenize(&format!("{role}\n{text}")),
                    vec![self.eos_token()],
                    self.tokenize("\n"),
                ]
                .concat(),
            );
        }
        [tokens, vec![self.start], self.tokenize("assistant\n")].concat()
    }

    /// `None` for a token that is not text, such as the one that ends a reply.
    pub fn spelling(&self, token: u32) -> Option<&[u8]> {
        (!self.trie.is_special_token(token) && token != self.eos_token()).then(|| self.trie.token(token))
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        let encode = |text: &str| self.tokenizer.encode_fast(text, false).map(|encoded| encoded.get_ids().to_vec());
        self.trie.tokenize_with_greedy_fallback(bytes, |text| encode(text).unwrap_or_default())
    }
}
