//! The way to ask a model that cannot choose among tools: the router chooses, the model fills in
//! that skill's arguments under its schema, and a second request words the answer.

use serde_json::json;

use super::ask::Question;
use super::{Halt, Run};
use crate::model::Reply;
use crate::protocol::ToolCall;
use crate::template::Prompt;

impl Run<'_> {
    pub(super) async fn ask_in_stages(&mut self) -> Result<Reply, Halt> {
        match self.next_choice() {
            Some(at) => self.fill_arguments(at).await,
            None => {
                let values = json!({"persona": self.agent.persona, "has_result": !self.turn.calls.is_empty()});
                let system = self.agent.prompts.render(Prompt::StagedAnswer, values)?;
                self.ask(Question { system, offers_tools: false, schema: None, streams: true }).await
            }
        }
    }

    /// The router's choice; after a setback, the next skill that it finds plausible.
    fn next_choice(&self) -> Option<usize> {
        let (tries, setbacks) = (self.turn.selection.chosen.len(), self.turn.selection.reselections.len());
        self.alternatives().next().filter(|_| tries == setbacks)
    }

    async fn fill_arguments(&mut self, at: usize) -> Result<Reply, Halt> {
        let selector = self.agent.selector;
        let (skill, tool) = (&selector.version(at).skill, selector.tool(at));
        self.note_offer([at].into_iter(), selector.choices() - 1);
        let mut reply = Reply { text: "{}".into(), ..Reply::default() };
        if skill.parameters.properties().next().is_some() {
            let example = skill.examples.iter().find(|example| example.input.is_some() && !example.request.is_empty());
            let example =
                example.map(|example| json!({"request": example.request, "input": json!(example.input).to_string()}));
            let system = self
                .agent
                .prompts
                .render(Prompt::StagedArguments, json!({"tool": tool.definition.get(), "example": example}))?;
            reply = self
                .ask(Question {
                    system,
                    offers_tools: false,
                    schema: Some(&skill.parameters.for_model()),
                    streams: false,
                })
                .await?;
        }
        let arguments =
            serde_json::from_str(&reply.text).map_err(|error| format!("its arguments are not valid JSON ({error})"));
        Ok(Reply { calls: vec![ToolCall::new(&tool.name, arguments)], ..Reply::default() })
    }
}
