//! Requests to do something in the world. Handed the result of a skill that only looked, or no result at all,
//! a small model reports the deed as done.

use crate::protocol::SideEffect;
use crate::router::words;
use crate::skill::Skill;

const DEEDS: [&str; 14] = [
    "book", "buy", "cancel", "delete", "email", "erase", "install", "pay", "play", "remove", "rename", "schedule",
    "send", "upload",
];
const COURTESIES: [&str; 3] = ["hey", "just", "now"];

/// The verb that `request` opens with, if it is one of these.
pub fn asked_in(request: &str) -> Option<&'static str> {
    let verb =
        words::all(request).into_iter().find(|word| !words::is_stop_word(word) && !COURTESIES.contains(&&**word))?;
    DEEDS.into_iter().find(|deed| *deed == verb)
}

/// A write is put to the user before it runs, so one that `is_likely` may go by any name.
pub fn may_be_done_by(skill: &Skill, deed: &str, is_likely: bool) -> bool {
    let examples = skill.examples.iter().map(|example| example.request.clone());
    let mut texts = examples.chain([words::split_name(&skill.name), skill.description.clone()]);
    let deed = words::terms(deed);
    (is_likely && skill.side_effect() > SideEffect::Readonly)
        || texts.any(|text| words::terms(&text).iter().any(|term| deed.contains(term)))
}
