//! The last stage: a result put into words, a plain reply, or a notice.

use serde_json::{Value, json};

use super::arguments::spaced;
use super::{deeds, numbers};
use crate::agent::{Halt, Run, trim};
use crate::model::Reply;
use crate::protocol::text::prefix_within_tokens;
use crate::protocol::{Event, Message};
use crate::router::words;
use crate::template::Prompt;

/// A small model takes seconds to read more than this, and loses its way in it.
const RESULT_TOKENS: usize = 600;
const TALK_TOKENS: usize = 500;

impl Run<'_> {
    pub(super) async fn answer(&mut self) -> Result<Reply, Halt> {
        let failure = self.turn.calls.first().and_then(|call| Some((&call.skill, call.error.as_ref()?)));
        match (self.last_result.clone(), failure) {
            _ if self.agent.selects_only => Ok(Reply::default()),
            // The model would tell of a success.
            (None, Some((skill, error))) => {
                self.say(json!({"kind": "failed", "skill": skill, "code": error.code, "message": error.message}))
            }
            (result, _) if self.is_unreadable() => self.say(json!({"kind": "english_only", "result": result})),
            (Some(result), _) => self.put_into_words(&result).await,
            (None, None) => match deeds::asked_in(&self.turn.request) {
                Some(deed) => self.say(json!({"kind": "cannot", "deed": deed})),
                None => self.chat().await,
            },
        }
    }

    pub(super) fn is_unreadable(&self) -> bool {
        self.agent.model.profile().english_only && words::is_foreign(&self.turn.request)
    }

    /// Answers from a template, in Chinese if the request is.
    pub(super) fn say(&self, mut values: Value) -> Result<Reply, Halt> {
        values["chinese"] = words::is_chinese(&self.turn.request).into();
        let text = self.agent.prompts.render(Prompt::StagedNotice, values)?;
        (self.events)(Event::Text(&text));
        Ok(Reply { text, ..Reply::default() })
    }

    async fn put_into_words(&mut self, result: &str) -> Result<Reply, Halt> {
        let result = serde_json::from_str(result).map_or_else(|_| result.to_owned(), |json| spaced(&json));
        let kept = prefix_within_tokens(&result, RESULT_TOKENS);
        let cut = if kept.len() < result.len() { trim::CUT_MARK } else { "" };
        let call = self.turn.calls.last().filter(|_| self.turn.selection.follows_up);
        let call = call.map(|call| format!("{}: {}", words::split_name(&call.skill), spaced(&call.params)));
        let values = json!({"request": self.turn.request, "call": call, "result": format!("{kept}{cut}")});
        let question = Message::user(self.agent.prompts.render(Prompt::StagedResult, values)?);
        let given = numbers::in_text(question.text());
        let reply = self
            .ask_briefly(Prompt::StagedAnswer, json!({"persona": self.agent.persona}), vec![question], None)
            .await?;
        if numbers::are_among(&reply.text, &given) {
            return Ok(reply);
        }
        (self.events)(Event::Withdrawn);
        self.say(json!({"kind": "raw", "result": format!("{kept}{cut}")}))
    }

    /// With tools in its prompt a small model refuses even a greeting, so this has none, and no past calls.
    async fn chat(&mut self) -> Result<Reply, Halt> {
        let talk: Vec<Message> = self.history.iter().filter(|message| message.is_talk()).cloned().collect();
        let request = [Message::user(&self.turn.request)];
        let messages: Vec<Message> =
            trim::fit(&talk, &request, TALK_TOKENS).into_iter().map(|message| message.into_owned()).collect();
        self.ask_briefly(Prompt::StagedChat, json!({"persona": self.agent.persona}), messages, None).await
    }
}
