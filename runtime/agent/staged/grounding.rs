//! Whether a value came from the user. A schema forces a model to write something for every required
//! parameter, and lacking a value it makes one up or copies the worked example's.

use serde_json::{Value, json};

use super::numbers;
use crate::protocol::Object;
use crate::router::words;
use crate::skill::{Skill, is_required};

/// Words that agree this far are forms of one word.
const STEM_LETTERS: usize = 4;
const ABBREVIATION_LETTERS: usize = 4;
/// A formula or a date may need a whole number up to this that nobody said, such as a month's.
const SMALL_CONSTANT: f64 = 100.0;

/// What the user has said.
pub struct Source<'a> {
    skill: &'a Skill,
    words: Vec<String>,
    numbers: Vec<f64>,
}

impl<'a> Source<'a> {
    pub fn of(request: &str, skill: &'a Skill) -> Self {
        let mut source = Self { skill, words: Vec::new(), numbers: Vec::new() };
        source.add(request);
        source
    }

    pub fn add(&mut self, text: &str) {
        self.words.extend(words::all(text));
        self.numbers.extend(numbers::in_text(text));
    }

    /// Drops from `fields`, an object of `schema`, whatever the user did not give.
    pub fn keep_given(&self, schema: &Value, fields: &mut Object) {
        let mut taken: Vec<String> = Vec::new();
        fields.retain(|name, value| {
            let (property, is_required) = (&schema["properties"][name], is_required(schema, name));
            match value {
                Value::Object(inner) if property["properties"].is_object() => {
                    self.keep_given(property, inner);
                    !inner.is_empty()
                }
                _ if property["enum"].as_array().is_some_and(|choices| choices.len() == 1) => true,
                Value::Bool(_) => is_required || self.mentions(&words::split_name(name)),
                // "How many feet in a mile" gives a 1.
                Value::Number(number) if is_required && number.as_f64() == Some(1.0) => true,
                Value::String(text) => self.mentions_value(text, name) && self.takes(text, &mut taken),
                other => self.holds(other),
            }
        });
    }

    /// A word that was said once fills one parameter: "convert 5 miles" is not from miles to miles.
    fn takes(&self, text: &str, taken: &mut Vec<String>) -> bool {
        let [word] = &words::all(text)[..] else { return true };
        let is_same = |other: &&String| words::terms(other) == words::terms(word);
        let is_free = taken.iter().filter(is_same).count() < self.words.iter().filter(is_same).count().max(1);
        taken.push(word.clone());
        is_free || words::terms(word).is_empty()
    }

    fn holds(&self, value: &Value) -> bool {
        match value {
            Value::Null | Value::Bool(_) => false,
            Value::Number(number) => number.as_f64().is_some_and(|number| self.has_number(number)),
            Value::String(text) => self.mentions(text),
            Value::Array(items) => items.iter().any(|item| self.holds(item)),
            Value::Object(fields) => fields.values().any(|field| self.holds(field)),
        }
    }

    fn mentions_value(&self, text: &str, name: &str) -> bool {
        let written = words::all(text);
        let is_worked_example = || self.skill.examples.iter().any(|example| json!(example.input)[name] == text);
        if written.is_empty() {
            // Such as `.` for the workspace, which no request spells out.
            return is_worked_example();
        }
        // `logs.db` is a guess, though the request speaks of logs.
        let is_guessed =
            is_file_or_address(text) && !written.iter().all(|word| self.has_word(word)) && !is_worked_example();
        // As in `20 * 0.88`, with an exchange rate from the model's memory.
        let mut figures = numbers::figures(text).filter(|figure| figure.fract() != 0.0 || *figure > SMALL_CONSTANT);
        !is_guessed
            && figures.all(|figure| self.has_number(figure))
            && !only_names(text, self.skill)
            && self.mentions(text)
    }

    /// One word or number is enough, since a value may be reworded, as a query or a formula is.
    fn mentions(&self, text: &str) -> bool {
        let written = words::all(text);
        let telling: Vec<&String> = written.iter().filter(|word| !words::is_stop_word(word)).collect();
        match telling.is_empty() {
            true => written.iter().any(|word| self.words.contains(word)),
            false => {
                telling.iter().any(|word| self.has_word(word))
                    || numbers::in_text(text).into_iter().any(|number| self.has_number(number))
            }
        }
    }

    fn has_word(&self, word: &str) -> bool {
        self.words.iter().any(|said| is_form_of(word, said))
    }

    /// A percentage may be written as a fraction, and the other way round.
    fn has_number(&self, number: f64) -> bool {
        let agree = |a: f64, b: f64| (a - b).abs() <= 1e-9 * a.abs().max(b.abs());
        self.numbers.iter().any(|&said| [1.0, 100.0, 0.01].iter().any(|scale| agree(said * scale, number.abs())))
    }
}

/// "Save a note" names the skill, and gives it no note to save.
pub fn only_names(text: &str, skill: &Skill) -> bool {
    let name = words::terms(&words::split_name(&skill.name));
    let terms = words::terms(text);
    !terms.is_empty() && terms.iter().all(|term| name.contains(term)) && numbers::in_text(text).is_empty()
}

fn is_file_or_address(text: &str) -> bool {
    let is_ending = |ending: &str| ending.starts_with(char::is_alphabetic) && ending.chars().all(char::is_alphanumeric);
    !text.contains(char::is_whitespace)
        && !text.contains("://")
        && text.rsplit_once('.').is_some_and(|(_, ending)| is_ending(ending))
}

fn is_form_of(written: &str, said: &str) -> bool {
    let shared = written.chars().zip(said.chars()).take_while(|(a, b)| a == b).count();
    let is_word = |text: &str| text.chars().all(char::is_alphabetic) && !words::is_stop_word(text);
    written == said
        || (is_word(written)
            && is_word(said)
            && (shared >= STEM_LETTERS || abbreviates(said, written) || abbreviates(written, said)))
}

/// As `km` does `kilometres`.
fn abbreviates(short: &str, long: &str) -> bool {
    let mut letters = long.chars();
    short.chars().count() < ABBREVIATION_LETTERS
        && short.chars().next() == long.chars().next()
        && short.chars().all(|letter| letters.any(|next| next == letter))
}
