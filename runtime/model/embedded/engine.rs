//! Greedy generation: from a prompt whose start is already read, under a schema if there is one, and
//! guessing ahead from the prompt. None of the three changes which tokens the model prefers.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{InferenceCapabilities, TokEnv};
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};

use super::Fault;
use super::gguf::Gguf;
use super::llama::{Llama, Memory};
use super::vocabulary::{Dialogue, Vocabulary};
use crate::model::math::exp;
use crate::model::{ModelError, Reply};
use crate::protocol::Usage;

/// All that is kept of prompts, the one in hand included. Those of the starter skills fit.
const MEMORY_BYTES: usize = 1_250_000_000;
/// A prompt is read this many tokens at a time, and a cancel is noticed in between.
const BATCH_TOKENS: usize = 48;
/// One token waits on the weights coming from memory, so a pass over this many takes hardly longer.
const PASS_TOKENS: usize = 4;
const MATCH_TOKENS: usize = 4;
/// A reply whose last tokens all came before, in that order, is in a loop.
const LOOP_TOKENS: usize = 32;
const LEAST_REPLY_TOKENS: usize = 32;

pub struct Engine {
    network: Llama,
    vocabulary: Arc<Vocabulary>,
    grammars: ParserFactory,
    /// By system prompt, the least recently used first.
    memories: VecDeque<(String, Memory)>,
}

pub struct Job {
    pub dialogue: Dialogue,
    pub schema: Option<Value>,
    pub context_tokens: usize,
    pub max_tokens: usize,
}

/// Takes each piece of the reply, which may be empty, and says whether to go on.
pub type Listener<'a> = &'a (dyn Fn(&str) -> bool + Sync);

impl Engine {
    pub fn load(path: &Path) -> Result<Self, Fault> {
        let file = Gguf::open(path)?;
        let size = file
            .content
            .metadata
            .get("tokenizer.ggml.tokens")
            .and_then(|tokens| tokens.to_vec().ok())
            .map_or(0, Vec::len);
        let (network, vocabulary) = rayon::join(|| Llama::load(&file, size), || Vocabulary::load(&file));
        let (network, vocabulary) = (network?, Arc::new(vocabulary?));
        if vocabulary.size() != size {
            return Err("its tokenizer does not match its weights".into());
        }
        let mut grammars = ParserFactory::new(&(vocabulary.clone() as TokEnv), InferenceCapabilities::default(), &[])?;
        grammars.quiet();
        Ok(Self { network, vocabulary, grammars, memories: VecDeque::new() })
    }

    pub fn complete(&mut self, job: &Job, listener: Listener<'_>) -> Result<Reply, ModelError> {
        let overflow = |size| ModelError::TooLong { size, limit: job.context_tokens };
        // Before tokenising, which takes seconds for megabytes. No token is anywhere near this long on average.
        let bytes: usize = job.dialogue.iter().map(|(_, text)| text.len()).sum();
        if bytes / 32 > job.context_tokens {
            return Err(overflow(bytes / 4));
        }
        let prompt = self.vocabulary.prompt(&job.dialogue);
        if prompt.len() + LEAST_REPLY_TOKENS > job.context_tokens {
            return Err(overflow(prompt.len() + LEAST_REPLY_TOKENS));
        }
        let limit = job.context_tokens.min(prompt.len().saturating_add(job.max_tokens));
        let matcher = job.schema.as_ref().map(|schema| self.matcher(schema)).transpose()?;
        let system = &job.dialogue[0].1;
        let mut memory = self.recall(system, &prompt);
        let mut draft = Draft {
            vocabulary: &self.vocabulary,
            start: prompt.len(),
            tokens: prompt,
            matcher,
            text: String::new(),
            unfinished: Vec::new(),
            has_ended: false,
            certainty: 1.0,
        };
        draft
            .write(&self.network, &mut memory, limit, listener)
            .map_err(|fault| ModelError::Embedded(fault.to_string()))?;
        let usage = Usage { input_tokens: draft.start as u64, output_tokens: draft.reply().len() as u64, cost: None };
        let reply = Reply {
            text: draft.text.trim().to_owned(),
            cut_short: !draft.has_ended,
            usage,
            certainty: job.schema.as_ref().map(|_| draft.certainty),
            ..Reply::default()
        };
        self.memories.push_back((system.clone(), memory));
        Ok(reply)
    }

    fn matcher(&self, schema: &Value) -> Result<Matcher, ModelError> {
        let mut schema = schema.clone();
        // What the grammar cannot express is let through, since every call is validated anyway.
        schema["x-guidance"] = json!({"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": false, "lenient": true, "coerce_one_of": true});
        let parser = self.grammars.create_parser(TopLevelGrammar::from_json_schema(schema));
        let parser =
            parser.map_err(|error| ModelError::Embedded(format!("it cannot follow this skill's schema: {error}")))?;
        Ok(Matcher::new(Ok(parser)))
    }

    /// What was last read under this system prompt, as far as `prompt` starts the same way.
    fn recall(&mut self, system: &str, prompt: &[u32]) -> Memory {
        let known = self.memories.iter().position(|(known, _)| known == system);
        let mut memory = known.and_then(|at| self.memories.remove(at)).map(|(_, memory)| memory).unwrap_or_default();
        let shared = memory.tokens().iter().zip(prompt).take_while(|(a, b)| a == b).count();
        memory.rewind(shared.min(prompt.len() - 1));
        let room = MEMORY_BYTES.saturating_sub(memory.bytes().max(prompt.len() * self.network.bytes_per_token()));
        while self.memories.iter().map(|(_, memory)| memory.bytes()).sum::<usize>() > room {
            self.memories.pop_front();
        }
        memory
    }
}

/// A reply being written.
struct Draft<'a> {
    vocabulary: &'a Vocabulary,
    /// The prompt, and from `start` the reply.
    tokens: Vec<u32>,
    start: usize,
    matcher: Option<Matcher>,
    text: String,
    /// The first bytes of a character that the next token will finish.
    unfinished: Vec<u8>,
    has_ended: bool,
    certainty: f32,
}

impl Draft<'_> {
    fn write(
        &mut self,
        network: &Llama,
        memory: &mut Memory,
        limit: usize,
        listener: Listener<'_>,
    ) -> Result<(), Fault> {
        let mut told = 0;
        loop {
            for token in self.matcher.as_mut().map(Matcher::compute_ff_tokens).unwrap_or_default() {
                self.push(token)?;
            }
            let goes_on = listener(&self.text[told..]);
            told = self.text.len();
            if !goes_on || self.has_ended || self.tokens.len() >= limit || self.is_in_a_loop() {
                return Ok(());
            }
            let unread = &self.tokens[memory.tokens().len()..];
            if unread.len() > BATCH_TOKENS {
                network.read(&unread[..BATCH_TOKENS], memory, 0)?;
                continue;
            }
            let guess = guess(&self.tokens, unread.len().next_multiple_of(PASS_TOKENS) - unread.len());
            let logits = network.read(&[unread, &guess].concat(), memory, guess.len() + 1)?;
            for (at, logits) in logits.chunks_exact(self.vocabulary.size()).enumerate() {
                let token = self.best(logits)?;
                self.push(token)?;
                if self.has_ended || guess.get(at) != Some(&token) {
                    break;
                }
            }
            memory.rewind(self.tokens.len() - 1);
        }
    }

    fn best(&mut self, logits: &[f32]) -> Result<u32, Fault> {
        let mask = self.matcher.as_mut().map(Matcher::compute_mask_or_eos).transpose()?;
        let allowed = (0..).zip(logits).filter(|&(token, _)| mask.as_ref().is_none_or(|mask| mask.is_allowed(token)));
        let (token, best) = allowed.clone().max_by(|a, b| a.1.total_cmp(b.1)).ok_or("the schema allows nothing")?;
        if mask.is_some() {
            self.certainty /= allowed.map(|(_, logit)| exp(logit - best)).sum::<f32>();
        }
        Ok(token)
    }

    fn push(&mut self, token: u32) -> Result<(), Fault> {
        let Some(spelling) = self.vocabulary.spelling(token) else {
            self.has_ended = true;
            return Ok(());
        };
        if let Some(matcher) = &mut self.matcher {
            matcher.consume_token(token)?;
            self.has_ended = matcher.is_stopped();
        }
        self.tokens.push(token);
        self.unfinished.extend(spelling);
        if !matches!(std::str::from_utf8(&self.unfinished), Err(error) if error.error_len().is_none()) {
            self.text += &String::from_utf8_lossy(&std::mem::take(&mut self.unfinished));
        }
        Ok(())
    }

    fn reply(&self) -> &[u32] {
        &self.tokens[self.start..]
    }

    fn is_in_a_loop(&self) -> bool {
        let mut runs = self.reply().windows(LOOP_TOKENS);
        runs.next_back().is_some_and(|last| runs.filter(|&run| run == last).count() > 1)
    }
}

/// What followed the last tokens when they were last seen. Arguments and answers mostly copy their prompt.
fn guess(tokens: &[u32], count: usize) -> Vec<u32> {
    let matched = |end: usize| {
        tokens[..end].iter().rev().zip(tokens.iter().rev()).take(MATCH_TOKENS).take_while(|(a, b)| a == b).count()
    };
    let best = (1..tokens.len()).filter(|&end| matched(end) > 0).max_by_key(|&end| matched(end));
    best.map_or_else(Vec::new, |end| tokens[end..].iter().take(count).copied().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guess_follows_the_longest_match_and_then_the_latest() {
        assert_eq!(guess(&[1, 2, 3, 4, 9, 2, 5, 1, 2], 2), [3, 4]);
        assert_eq!(guess(&[2, 3, 2, 5, 2], 3), [5, 2]);
        assert!(guess(&[1, 2, 3], 3).is_empty());
    }
}
