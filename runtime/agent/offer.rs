//! Which skills a request to the model carries: all of them if they fit, or else a shortlist and a
//! tool to search the rest.

use std::collections::BTreeSet;

use serde_json::json;

use super::Selector;
use super::selector::SEARCH_TOOL;
use crate::model::Tool;
use crate::protocol::Message;
use crate::router::Ranking;
use crate::template::{Prompt, Prompts, TemplateError};

/// Providers refuse more than 128 tools.
const MAX_TOOLS: usize = 120;
const SHORTLIST: usize = 16;
const SEARCH_RESULTS: usize = 8;
/// How many of the conversation's latest skills stay on offer, for follow-ups such as "and in London?".
const RECENT_SKILLS: usize = 4;

pub struct Offer {
    pub ranking: Ranking,
    /// The skills that the conversation has just used.
    pub recent: Vec<usize>,
    /// What searches have found, the latest first.
    found: Vec<usize>,
}

pub struct Offered {
    /// In the catalogue's order, which keeps a server's prompt cache warm.
    pub skills: BTreeSet<usize>,
    pub withheld: usize,
}

impl Offer {
    pub fn new(selector: &Selector, ranking: Ranking, history: &[Message]) -> Self {
        let called = history.iter().rev().flat_map(Message::calls);
        let recent = called.filter_map(|call| selector.find(&call.name)).filter(|&at| at < selector.choices());
        Self { ranking, recent: recent.take(RECENT_SKILLS).collect(), found: Vec::new() }
    }

    /// Pinned skills are offered whatever the budget, and count towards it.
    pub fn within(&self, selector: &Selector, budget: usize) -> Offered {
        let total = selector.choices();
        if total <= MAX_TOOLS {
            let (skills, tokens) = fill(selector, BTreeSet::new(), 0..total, usize::MAX, total);
            if tokens <= budget {
                return Offered { skills, withheld: 0 };
            }
        }
        let pinned = (0..total).filter(|&at| selector.version(at).skill.pinned);
        let (pinned, _) =
            fill(selector, BTreeSet::new(), pinned, usize::MAX, MAX_TOOLS - SHORTLIST - SEARCH_RESULTS - RECENT_SKILLS);
        let found = self.found.iter().take(SEARCH_RESULTS);
        let count = SHORTLIST + found.len() + self.recent.len();
        let ranked = self.ranking.order.iter().map(|(at, _)| at);
        let order = found.chain(ranked.clone().take(1)).chain(&self.recent).chain(ranked);
        let (skills, _) = fill(selector, pinned, order.copied(), budget, count);
        Offered { withheld: total - skills.range(..total).count(), skills }
    }

    /// The best of a search's `ranking`, which are on offer from now on.
    pub fn add_found(&mut self, ranking: &Ranking) -> Vec<usize> {
        let found: Vec<usize> = ranking.order.iter().take(SEARCH_RESULTS).map(|&(at, _)| at).collect();
        self.found.splice(..0, found.iter().copied());
        found
    }
}

/// Adds to `skills` in order until the budget or the count is reached. The first is taken whatever its size.
fn fill(
    selector: &Selector,
    mut skills: BTreeSet<usize>,
    order: impl Iterator<Item = usize>,
    budget: usize,
    count: usize,
) -> (BTreeSet<usize>, usize) {
    let (mut tokens, mut taken) = (skills.iter().map(|&at| selector.tool(at).tokens).sum(), 0);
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
