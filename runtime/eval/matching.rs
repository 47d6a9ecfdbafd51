//! Whether arguments and results are what a label asks for.

use serde_json::Value;

use super::case::ExpectedCall;
use crate::skill::Schema;

/// Text is compared without regard to case or outer space, and `3` is `3.0`.
fn same(expected: &Value, found: &Value) -> bool {
    match (expected, found) {
        (Value::String(a), Value::String(b)) => a.trim().to_lowercase() == b.trim().to_lowercase(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => holds(expected, found),
    }
}

/// Whether `found` is `expected`, where an object may have keys that `expected` does not mention.
pub fn holds(expected: &Value, found: &Value) -> bool {
    match (expected, found) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= 1e-9 * a.abs().max(b.abs()))
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| holds(a, b)),
        (Value::Object(a), Value::Object(b)) => a.iter().all(|(key, a)| b.get(key).is_some_and(|b| holds(a, b))),
        _ => expected == found,
    }
}

pub struct MadeCall<'a> {
    pub skill: &'a str,
    pub params: &'a Value,
    pub schema: &'a Schema,
}

/// Leaving out a parameter is the same as giving its default.
fn fits(expected: &ExpectedCall, made: &MadeCall<'_>) -> bool {
    let default = |name: &str| &made.schema.json()["properties"][name]["default"];
    let is_accepted = |(name, accepted): &(String, Vec<Value>)| {
        let given = &made.params[name];
        let forms =
            if given.is_null() || same(default(name), given) { vec![&Value::Null, default(name)] } else { vec![given] };
        accepted.iter().any(|accepted| forms.iter().any(|form| same(accepted, form)))
    };
    let is_harmless = |(name, given): (&String, &Value)| {
        given.is_null() || same(default(name), given) || expected.arguments.iter().any(|(listed, _)| listed == name)
    };
    expected.skill == made.skill
        && expected.arguments.iter().all(is_accepted)
        && (!expected.exhaustive || made.params.as_object().into_iter().flatten().all(is_harmless))
}

/// Whether the calls pair off one to one, in any order.
pub fn calls_match(expected: &[ExpectedCall], made: &[MadeCall<'_>]) -> bool {
    /// Finds a made call for `wanted`, moving earlier pairs along if need be.
    fn pair(wanted: usize, fit: &[Vec<bool>], taken_by: &mut [Option<usize>], tried: &mut [bool]) -> bool {
        (0..taken_by.len()).any(|at| {
            let is_free = fit[wanted][at]
                && !std::mem::replace(&mut tried[at], true)
                && taken_by[at].is_none_or(|other| pair(other, fit, taken_by, tried));
            if is_free {
                taken_by[at] = Some(wanted);
            }
            is_free
        })
    }
    let fit: Vec<Vec<bool>> =
        expected.iter().map(|expected| made.iter().map(|made| fits(expected, made)).collect()).collect();
    let mut taken_by = vec![None; made.len()];
    expected.len() == made.len()
        && (0..expected.len()).all(|wanted| pair(wanted, &fit, &mut taken_by, &mut vec![false; made.len()]))
}
