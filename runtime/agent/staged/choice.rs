//! Which skills to try, in order. Where the router is unsure, above all of whether any skill is needed,
//! the model is asked to label the request. Alone it labels worse than the router, so it overrules
//! only a router that is less sure than itself.

use serde_json::{Value, json};

use crate::agent::{Halt, Run};
use crate::model::ModelError;
use crate::protocol::Message;
use crate::router::{Ranking, words};
use crate::template::Prompt;

const NO_SKILL: &str = "chat";
/// Requests that need no skill, unless this catalogue has one for them.
const TALK: [&str; 7] = [
    "Who painted the Mona Lisa?",
    "What's the weather like in Lyon?",
    "I went swimming yesterday",
    "Order me a pizza",
    "Explain how a fridge works",
    "How deep is the Pacific?",
    "Is rain forecast for tomorrow?",
];
/// Outside this range of the router's belief that a skill is needed, the model is not asked.
const UNSURE: std::ops::Range<f32> = 0.05..0.9;
/// A request this like one of [`TALK`], and less like its skill, needs no skill either.
const LIKE_TALK: f32 = 0.45;
pub const LIKELY: f32 = 0.6;
/// Below this the router's first choice gives way to the model's, if that is on the shortlist.
const LITTLE_CONFIDENCE: f32 = 0.3;
/// A catalogue up to this size is listed whole, so that its prompt is read only once.
const WHOLE_CATALOGUE: usize = 8;
const SHORTLIST: usize = 3;

impl Run<'_> {
    pub(super) async fn choices(&mut self) -> Result<Vec<usize>, Halt> {
        let (ranking, routed) = (&self.offer.ranking, self.alternatives().collect::<Vec<_>>());
        let Ranking { in_scope, abstains, confidence, .. } = *ranking;
        let first = ranking.first();
        if !UNSURE.contains(&in_scope) || self.is_unreadable() {
            return Ok(routed);
        }
        if self.agent.selector.router.likeness(&self.turn.request, self.talk().await).await
            > ranking.nearest.max(LIKE_TALK)
        {
            return Ok(Vec::new());
        }
        let (label, certainty) = self.label().await?;
        let name = label.map_or("no skill", |at| self.agent.selector.name(at));
        self.turn.selection.second_opinion = Some(name.to_owned());
        let Some(at) = label else { return Ok(if certainty >= in_scope { Vec::new() } else { routed }) };
        let is_open = Some(at) == first || (confidence < LITTLE_CONFIDENCE && self.shortlist().contains(&at));
        let overrules = is_open && (!abstains || certainty >= LIKELY);
        Ok(if overrules {
            [at].into_iter().chain(routed.into_iter().filter(|&other| other != at)).collect()
        } else {
            routed
        })
    }

    async fn talk(&self) -> &[&'static str] {
        let selector = self.agent.selector;
        let find = async || {
            let mut talk = Vec::new();
            for request in TALK {
                talk.extend((selector.router.rank(request).await.in_scope < LIKELY).then_some(request));
            }
            talk
        };
        selector.talk.get_or_init(find).await
    }

    fn shortlist(&self) -> Vec<usize> {
        self.offer.ranking.order.iter().take(SHORTLIST).map(|&(at, _)| at).collect()
    }

    /// The skill that the model thinks the request needs, and its certainty.
    async fn label(&mut self) -> Result<(Option<usize>, f32), Halt> {
        let selector = self.agent.selector;
        let mut listed =
            if selector.choices() <= WHOLE_CATALOGUE { (0..selector.choices()).collect() } else { self.shortlist() };
        listed.sort_unstable();
        self.note_offer(listed.iter().copied(), selector.choices() - listed.len());
        let describe = |&at: &usize| {
            let examples = selector.version(at).skill.examples.iter().map(|example| &example.request);
            let examples: Vec<&String> = examples.filter(|text| !text.is_empty() && !words::is_foreign(text)).collect();
            let mut skill = self.brief(at);
            skill["examples"] =
                examples.iter().step_by(examples.len().div_ceil(2).max(1)).map(|text| json!(text)).collect();
            skill
        };
        let skills: Vec<Value> = listed.iter().map(describe).collect();
        let no_skill = if selector.find(NO_SKILL).is_some() { "no skill" } else { NO_SKILL };
        let labels: Vec<&str> = listed.iter().map(|&at| &*selector.tool(at).name).chain([no_skill]).collect();
        let values = json!({"skills": skills, "talk": self.talk().await, "no_skill": no_skill});
        let request = vec![Message::user(&self.turn.request)];
        let schema = json!({"type": "object", "properties": {"tool": {"enum": labels}}, "required": ["tool"], "additionalProperties": false});
        let reply = self.ask_briefly(Prompt::StagedChoice, values, request, Some(&schema)).await?;
        let label: Value = serde_json::from_str(&reply.text)
            .map_err(|error| ModelError::Unusable(format!("it is not JSON: {error}")))?;
        Ok((label["tool"].as_str().and_then(|name| selector.find(name)), reply.certainty.unwrap_or(LIKELY)))
    }
}
