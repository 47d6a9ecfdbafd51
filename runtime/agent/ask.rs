//! One request to the model, made to fit its context.

use std::borrow::Cow;

use serde_json::json;

use super::offer::search_tool;
use super::{Halt, Run, Way, trim};
use crate::model::{ChatRequest, Delta, ModelError, Reply, Tool};
use crate::protocol::text::estimate_tokens;
use crate::protocol::{Event, Message};
use crate::template::Prompt;

/// How often a request is shrunk after the server says that it does not fit.
const MAX_SHRINKS: usize = 3;
const MAX_DEFAULT_REPLY_TOKENS: usize = 4096;

impl Run<'_> {
    /// Free tool calling: the model sees the skills on offer and calls what it likes.
    pub(super) async fn ask_freely(&mut self) -> Result<Reply, Halt> {
        if let Way::UnderSchema(at) = self.way {
            match self.correct_call(at).await? {
                Some(reply) => return Ok(reply),
                None => self.way = Way::Restated,
            }
        }
        let system = self.agent.prompts.render(Prompt::System, json!({"persona": self.agent.persona}))?;
        self.ask_to_fit(&system).await
    }

    /// The configured context is only a claim: when the server refuses a request as too long, a
    /// smaller one is tried, and the size that worked is remembered.
    async fn ask_to_fit(&mut self, system: &str) -> Result<Reply, Halt> {
        let profile = self.agent.model.profile();
        let mut context = profile.context_tokens();
        let mut refused: Option<(usize, Halt)> = None;
        for _ in 0..=MAX_SHRINKS {
            let smaller_than = refused.as_ref().map_or(usize::MAX, |&(sent, _)| sent);
            let Some((sent, result)) = self.ask_within(system, context, smaller_than).await? else { break };
            match result {
                Err(error @ Halt::Model(ModelError::ContextOverflow { limit, .. })) => {
                    context =
                        limit.filter(|&limit| limit < context.min(sent * 4 / 3)).unwrap_or(context.min(sent) * 3 / 4);
                    refused = Some((sent, error));
                }
                result => return result.inspect(|_| profile.limit_context(context)),
            }
        }
        Err(refused.map_or(Halt::Cancelled, |(_, error)| error))
    }

    /// The estimated size of the request and its result; `None` if it cannot be made small enough.
    async fn ask_within(
        &mut self,
        system: &str,
        context: usize,
        smaller_than: usize,
    ) -> Result<Option<(usize, Result<Reply, Halt>)>, Halt> {
        let agent = self.agent;
        let reply_tokens = agent.model.profile().reply_tokens.unwrap_or(MAX_DEFAULT_REPLY_TOKENS).min(context / 4);
        let room = context - reply_tokens;
        let (mut tools, mut search): (Vec<&Tool>, _) = (Vec::new(), None);
        if self.way == Way::WithTools && agent.selector.choices() > 0 {
            let offered = self.offer.within(agent.selector, agent.limits.tool_tokens.get().min(room * 3 / 5));
            tools.extend(offered.skills.iter().map(|&at| agent.selector.tool(at)));
            search = (offered.withheld > 0).then(|| search_tool(agent.prompts, offered.withheld)).transpose()?;
            self.note_offer(offered.skills.iter().copied(), offered.withheld);
        }
        tools.extend(&search);

        let fixed = estimate_tokens(system) + tools.iter().map(|tool| tool.tokens).sum::<usize>();
        let mut fitted = trim::fit(self.history, &self.turn.messages, room.saturating_sub(fixed));
        if self.way == Way::Restated {
            fitted = self.without_calls(fitted)?;
        }
        // Not in a system message: that would spoil the server's prompt cache, and many templates allow only one.
        let request = fitted.iter_mut().rfind(|message| matches!(***message, Message::User { .. }));
        if let Some((request, note)) = request.zip(self.note.as_ref()) {
            *request = Cow::Owned(Message::user(format!("{}\n\n{note}", request.text())));
        }
        let messages: Vec<&Message> = fitted.iter().map(Cow::as_ref).collect();
        let sent = fixed + messages.iter().map(|message| trim::tokens(message)).sum::<usize>();
        if sent >= smaller_than {
            return Ok(None);
        }

        let request =
            ChatRequest { system, messages: &messages, tools: &tools, schema: None, settings: Default::default() };
        // A reply that may yet be withdrawn is held back.
        let sent_back = self.send(request, self.expected_skill().is_none()).await;
        Ok(Some((sent, self.receive(sent_back))))
    }

    /// Returns the reply, and as much of it as people were shown, which is nothing unless it `streams`.
    pub(super) async fn send(&self, request: ChatRequest<'_>, streams: bool) -> (Result<Reply, Halt>, String) {
        let events = self.events;
        events(Event::Asking);
        let mut shown = String::new();
        let mut on_delta = |delta: Delta<'_>| match delta {
            _ if !streams => {}
            Delta::Text(text) => {
                shown.push_str(text);
                events(Event::Text(text));
            }
            Delta::Withdrawn => {
                shown.clear();
                events(Event::Withdrawn);
            }
        };
        let deadline = self.context.deadline;
        let out_of_time = async {
            match deadline {
                Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
                None => std::future::pending().await,
            }
        };
        let result = tokio::select! {
            biased;
            () = self.context.cancel.cancelled() => Err(Halt::Cancelled),
            () = out_of_time => Err(Halt::Runtime("the turn's deadline passed".into())),
            result = self.agent.model.complete(request, &mut on_delta) => result.map_err(Halt::from),
        };
        (result, shown)
    }

    pub(super) fn receive(&mut self, (result, shown): (Result<Reply, Halt>, String)) -> Result<Reply, Halt> {
        match &result {
            Ok(reply) => self.turn.usage += reply.usage,
            // The user has read this much, and may refer to it.
            Err(Halt::Cancelled) if !shown.trim().is_empty() => self.turn.messages.push(Message::assistant(shown)),
            Err(_) => {}
        }
        result
    }

    /// The conversation as plain talk, with this turn's results quoted under its request.
    fn without_calls<'m>(&self, mut messages: Vec<Cow<'m, Message>>) -> Result<Vec<Cow<'m, Message>>, Halt> {
        let start = messages.iter().rposition(|message| matches!(**message, Message::User { .. })).unwrap_or(0);
        let current = messages.split_off(start);
        let mut results: Vec<&str> = current
            .iter()
            .filter(|message| matches!(***message, Message::Tool { .. }))
            .map(|message| message.text())
            .collect();
        results.dedup();
        let text =
            self.agent.prompts.render(Prompt::AnswerNow, json!({"request": self.turn.request, "results": results}))?;
        messages.retain(|message| message.is_talk());
        messages.push(Cow::Owned(Message::user(text)));
        Ok(messages)
    }

    pub(super) fn note_offer(&mut self, skills: impl Iterator<Item = usize>, withheld: usize) {
        let selection = &mut self.turn.selection;
        for name in skills.map(|at| self.agent.selector.name(at)) {
            if !selection.offered.iter().any(|known| known == name) {
                selection.offered.push(name.to_owned());
            }
        }
        selection.withheld = withheld;
    }
}
