//! Skills' own examples, run as tests.

use super::{Outcome, matching};
use crate::protocol::text::shorten;
use crate::protocol::{CallContext, CallRequest, CallSkill, ErrorCode, Mode, SideEffect};
use crate::registry::Catalog;

const RESULT_CHARS: usize = 300;

/// Runs each example that has both an input and an output. Returns the outcomes, and the skills
/// whose examples were skipped because they are not `readonly`.
pub async fn run(catalog: &Catalog, gateway: &dyn CallSkill) -> (Vec<Outcome>, Vec<String>) {
    let context = CallContext { mode: Mode::Test, ..CallContext::new("eval") };
    let (mut outcomes, mut skipped) = (Vec::new(), Vec::new());
    for skill in catalog.versions().iter().map(|version| &version.skill).filter(|skill| skill.enabled) {
        for (input, expected) in
            skill.examples.iter().filter_map(|example| example.input.as_ref().zip(example.output.as_ref()))
        {
            if skill.side_effect() > SideEffect::Readonly {
                skipped.push(skill.name.clone());
                break;
            }
            let envelope = gateway
                .call(CallRequest { background: Some(false), ..CallRequest::new(&skill.name, input.clone()) }, &context)
                .await;
            let prompt = format!("{} {input}", skill.name);
            let mut outcome =
                Outcome { key: prompt.clone(), prompt, latency_ms: envelope.duration_ms, ..Outcome::default() };
            match (envelope.error, envelope.data.unwrap_or_default()) {
                (Some(error), _) if matches!(error.code, ErrorCode::NotReady | ErrorCode::Internal) => {
                    outcome.error = Some(error.message)
                }
                (Some(error), _) => outcome.miss = Some(error.message),
                (None, found) if matching::holds(expected, &found) => outcome.passed = true,
                (None, found) => {
                    outcome.miss =
                        Some(format!("expected {expected}, got {}", shorten(&found.to_string(), RESULT_CHARS)))
                }
            }
            outcomes.push(outcome);
        }
    }
    (outcomes, skipped)
}
