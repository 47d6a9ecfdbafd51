use serde::Deserialize;
use serde_json::{Value, json};
use skilldeck::{CallContext, CallRequest, NativeSkill, Runtime, SideEffect};

#[derive(Deserialize)]
struct Text {
    text: String,
}

async fn count_words(Text { text }: Text) -> Result<Value, std::convert::Infallible> {
    Ok(json!({"words": text.split_whitespace().count()}))
}

#[tokio::main]
#[expect(clippy::print_stdout, reason = "an example shows its results")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let skill = NativeSkill::new("count_words", "Use when the user asks how many words a text has.", count_words)
        .parameters(json!({"text": {"type": "string", "required": true}}))
        .side_effect(SideEffect::Readonly);
    let runtime = Runtime::builder().skill(skill).build().await?;
    let caller = CallContext::new("example");

    // Call it yourself...
    let envelope = runtime.call(CallRequest::new("count_words", json!({"text": "one two three"})), &caller).await;
    println!("{}", serde_json::to_string(&envelope)?);

    // ...or let the model choose: cargo run --example embed -- "How many words are in 'to be or not to be'?"
    if let Some(question) = std::env::args().nth(1) {
        let turn = runtime.chat(None)?.ask(&question, &caller, |_event| {}).await?;
        println!("{}", turn.error.unwrap_or(turn.answer));
    }
    runtime.shut_down().await;
    Ok(())
}
