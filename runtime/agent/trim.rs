//! Fits a conversation into a number of tokens. A call and its result stay or go together, and the
//! request being answered always stays.

use std::borrow::Cow;

use crate::protocol::Message;
use crate::protocol::text::{estimate_tokens, prefix_within_tokens};

pub const CUT_MARK: &str = "\n[The rest of this result was cut to fit.]";
/// The role and separators around each message.
const MESSAGE_TOKENS: usize = 6;
/// What an earlier turn's result is cut to when room is short. Its answer holds what mattered.
const OLD_RESULT_TOKENS: usize = 200;
const SMALLEST_RESULT_TOKENS: usize = 40;

pub fn tokens(message: &Message) -> usize {
    let of_json = |object| serde_json::to_string(object).map_or(0, |json| estimate_tokens(&json));
    let calls = match message {
        Message::Assistant { calls, echo, .. } if !calls.is_empty() => {
            of_json(echo)
                + calls
                    .iter()
                    .map(|call| 2 * MESSAGE_TOKENS + estimate_tokens(&call.name) + of_json(&call.arguments))
                    .sum::<usize>()
        }
        _ => 0,
    };
    MESSAGE_TOKENS + estimate_tokens(message.text()) + calls
}

fn total(messages: &[Cow<'_, Message>]) -> usize {
    messages.iter().map(|message| tokens(message)).sum()
}

pub fn fit<'a>(history: &'a [Message], current: &'a [Message], budget: usize) -> Vec<Cow<'a, Message>> {
    // However large its results, this turn leaves some room for what it may refer to.
    let share = if history.is_empty() { budget } else { budget * 3 / 4 };
    let current = fit_turn(current, share);
    let mut room = budget.saturating_sub(total(&current));

    let mut kept = vec![current];
    let mut rest = history;
    while let Some(start) = rest.iter().rposition(|message| matches!(message, Message::User { .. })) {
        let sized = |cap| Some(with_results_cut(&rest[start..], cap)).map(|turn| (total(&turn), turn));
        let whole = sized(room / 2).filter(|&(size, _)| size <= room);
        let Some((size, turn)) = whole.or_else(|| sized(OLD_RESULT_TOKENS)).filter(|&(size, _)| size <= room) else {
            break;
        };
        room -= size;
        kept.push(turn);
        rest = &rest[..start];
    }
    kept.into_iter().rev().flatten().collect()
}

/// Cuts the largest results first, and drops the oldest steps only if that is not enough.
fn fit_turn(turn: &[Message], budget: usize) -> Vec<Cow<'_, Message>> {
    let mut cap = budget.max(SMALLEST_RESULT_TOKENS);
    let mut fitted = with_results_cut(turn, cap);
    while total(&fitted) > budget && cap > SMALLEST_RESULT_TOKENS {
        cap = (cap * 3 / 4).max(SMALLEST_RESULT_TOKENS);
        fitted = with_results_cut(turn, cap);
    }
    while total(&fitted) > budget {
        let mut steps =
            fitted.iter().enumerate().filter(|(_, message)| matches!(***message, Message::Assistant { .. }));
        let (Some((oldest, _)), Some((next, _))) = (steps.next(), steps.next()) else { break };
        fitted.drain(oldest..next);
    }
    fitted
}

fn with_results_cut<'a>(messages: &'a [Message], cap: usize) -> Vec<Cow<'a, Message>> {
    let cut = |message: &'a Message| {
        let Message::Tool { call_id, text } = message else { return Cow::Borrowed(message) };
        match prefix_within_tokens(text, cap.max(SMALLEST_RESULT_TOKENS)) {
            kept if kept.len() == text.len() => Cow::Borrowed(message),
            kept => Cow::Owned(Message::Tool { call_id: call_id.clone(), text: format!("{kept}{CUT_MARK}") }),
        }
    };
    messages.iter().map(cut).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Object, ToolCall};

    fn turn(request: &str, steps: usize, result: &str) -> Vec<Message> {
        let mut messages = vec![Message::user(request)];
        for _ in 0..steps {
            let calls = vec![ToolCall::new("a", Ok(Object::new())), ToolCall::new("b", Ok(Object::new()))];
            let results: Vec<_> =
                calls.iter().map(|call| Message::Tool { call_id: call.id.clone(), text: result.into() }).collect();
            messages.push(Message::Assistant { text: String::new(), calls, echo: Object::new() });
            messages.extend(results);
        }
        messages
    }

    #[test]
    fn at_every_budget_calls_and_results_stay_paired() {
        let history: Vec<_> = (0..6).flat_map(|n| turn("earlier", n % 3, &"结果 result ".repeat(60 * n))).collect();
        let current = turn("now", 4, &"x".repeat(3000));
        for budget in (0..9000).step_by(37) {
            let fitted = fit(&history, &current, budget);
            assert!(budget < 300 || total(&fitted) <= budget, "{} tokens in {budget}", total(&fitted));
            assert!(matches!(*fitted[0], Message::User { .. }));
            assert!(fitted.iter().any(|message| message.text() == "now"));
            let (mut called, mut answered) = (Vec::new(), Vec::new());
            for message in &fitted {
                match &**message {
                    Message::Assistant { calls, .. } => called.extend(calls.iter().map(|call| &call.id)),
                    Message::Tool { call_id, .. } => answered.push(call_id),
                    Message::User { .. } => {}
                }
            }
            assert_eq!(called, answered);
        }
    }
}
