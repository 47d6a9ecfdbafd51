//! Which skills a request to the model carries: all of them if they fit, or else a shortlist and a
//! tool to search the rest.

use std::collections::BTreeSet;

use serde_json::json;

use super::Selector;
use super::selector::SEARCH_TOOL;
use crate::model::Tool;
use crate::protocol::{Message, Ranked};
use crate::template::{Prompt, Prompts, TemplateError};

/// Providers refuse more than 128 tools.
const MAX_TOOLS: usize = 120;
const SHORTLIST: usize = 16;
const SEARCH_RESULTS: usize = 8;
const RANKS_TRACED: usize = 10;
/// How many of the conversation's latest skills stay on offer, for follow-ups such as "and in London?".
const RECENT_SKILLS: usize = 4;

#[derive(Default)]
pub struct Offer {
    request: String,
    /// Offered ahead of the router's picks: the conversation's latest skills, and what a search found.
    preferred: Vec<usize>,
    ranking: Option<Vec<(usize, f32)>>,
}

pub struct Offered {
    /// In the catalogue's order, which keeps a server's prompt cache warm.
    pub skills: BTreeSet<usize>,
    pub withheld: usize,
}

impl Offer {
    pub fn new(selector: &Selector, request: &str, history: &[Message]) -> Self {
        let called = history.iter().rev().flat_map(|message| match message {
            Message::Assistant { calls, .. } => &calls[..],
            _ => &[],
        });
        let recent = called.filter_map(|call| selector.find(&call.name)).filter(|&at| at < selector.choices());
        Self { request: request.to_owned(), preferred: recent.take(RECENT_SKILLS).collect(), ranking: None }
    }

    pub fn ranking(&mut self, selector: &Selector) -> &[(usize, f32)] {
        self.ranking.get_or_insert_with(|| selector.rank(&self.request))
    }

    /// The best of the ranking, if the router was asked.
    pub fn trace(&self, selector: &Selector) -> Vec<Ranked> {
        let best = self.ranking.iter().flatten().take(RANKS_TRACED);
        best.map(|&(at, score)| Ranked { skill: selector.name(at).to_owned(), score }).collect()
    }

    pub fn within(&mut self, selector: &Selector, budget: usize) -> Offered {
        let total = selector.choices();
        if total <= MAX_TOOLS {
            let (skills, tokens) = fill(selector, 0..total, usize::MAX, total);
            if tokens <= budget {
                return Offered { skills, withheld: 0 };
            }
        }
        let preferred = self.preferred.clone();
        let ranked = self.ranking(selector).iter().map(|&(at, _)| at);
        let (skills, _) = fill(
            selector,
            preferred.iter().copied().chain(ranked),
            budget,
            SHORTLIST + preferred.len().min(SEARCH_RESULTS),
        );
        Offered { withheld: total - skills.range(..total).count(), skills }
    }

    /// The skills that match `query`, which are on offer from now on.
    pub fn search(&mut self, selector: &Selector, query: &str) -> Vec<usize> {
        let found: Vec<usize> = selector.rank(query).into_iter().take(SEARCH_RESULTS).map(|(at, _)| at).collect();
        self.preferred.splice(..0, found.iter().copied());
        found
    }
}

/// Takes skills in order until the budget or the count is reached. The first is taken whatever its size.
fn fill(
    selector: &Selector,
    order: impl Iterator<Item = usize>,
    budget: usize,
    count: usize,
) -> (BTreeSet<usize>, usize) {
    let (mut skills, mut tokens, mut taken) = (BTreeSet::new(), 0, 0);
    for at in order {
        let added: Vec<usize> = selector.companions(at).chain([at]).filter(|at| !skills.contains(at)).collect();
        let cost: usize = added.iter().map(|&at| selector.tool(at).tokens).sum();
        if taken == count || (taken > 0 && tokens + cost > budget) {
            break;
        }
        taken += usize::from(added.contains(&at));
        tokens += cost;
        skills.extend(added);
    }
    (skills, tokens)
}

pub fn search_tool(prompts: &Prompts, withheld: usize) -> Result<Tool, TemplateError> {
    let description = prompts.render(Prompt::Search, json!({ "withheld": withheld }))?;
    let parameters = json!({"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]});
    Ok(Tool::new(SEARCH_TOOL.to_owned(), &description, &parameters))
}
