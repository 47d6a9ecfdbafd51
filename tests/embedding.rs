//! Skilldeck as a library, with native skills.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use skilldeck::protocol::{ErrorCode, ExecutionFilter, Status};
use skilldeck::{CallContext, CallRequest, NativeSkill, Runtime, SideEffect};

use crate::support::*;

async fn act(params: Value) -> Result<Value, String> {
    match params["how"].as_str() {
        Some("panic") => panic!("on purpose"),
        Some("fail") => Err("out of stock".into()),
        Some("hang") => std::future::pending().await,
        _ => Ok(params),
    }
}

async fn runtime(project: &Project) -> Runtime {
    let reader = NativeSkill::new("act", "Acts.", act).parameters(json!({"how": {"type": "str", "default": "well"}}));
    let builder = project
        .builder()
        .skill(reader.side_effect(SideEffect::Readonly))
        .skill(NativeSkill::new("save", "Saves.", act));
    builder.build().await.unwrap()
}

#[tokio::test]
async fn a_native_skill_takes_the_same_path_as_any() {
    let project = Project::new();
    let (runtime, context) = (runtime(&project).await, CallContext::new("shop"));
    let call = async |skill, params| runtime.call(CallRequest::new(skill, params), &context).await;
    assert_eq!(call("act", json!({})).await.data, Some(json!({"how": "well"})));
    for (skill, params, code) in [
        ("act", json!({"how": 1}), ErrorCode::InvalidParams),
        ("act", json!({"how": "fail"}), ErrorCode::SkillError),
        ("act", json!({"how": "panic"}), ErrorCode::Crashed),
        ("save", json!({}), ErrorCode::ConfirmationRequired),
    ] {
        assert_eq!(call(skill, params).await.error.unwrap().code, code);
    }
    assert!(runtime.call(CallRequest::new("save", json!({})), &context.clone().allow_writes()).await.is_success());
    let records = runtime.executions(ExecutionFilter::default()).await.unwrap();
    assert!(records.len() == 6 && records.iter().all(|record| record.caller == "shop"));
}

#[tokio::test]
async fn a_deadline_or_a_dropped_future_ends_the_call_and_leaves_a_record() {
    let project = Project::new();
    let runtime = runtime(&project).await;
    let hang = || CallRequest::new("act", json!({"how": "hang"}));
    let hurried =
        CallContext { deadline: Some(Instant::now() + Duration::from_millis(20)), ..CallContext::new("test") };
    assert_eq!(runtime.call(hang(), &hurried).await.status, Status::Timeout);
    assert!(
        tokio::time::timeout(Duration::from_millis(20), runtime.call(hang(), &CallContext::new("test"))).await.is_err()
    );
    runtime.shut_down().await;
    assert_eq!(runtime.executions(ExecutionFilter::default()).await.unwrap()[0].status, Status::Cancelled);
}

#[tokio::test]
async fn a_turn_can_be_spawned_and_calls_a_native_skill() {
    let project = Project::with_replies([calls("act", json!({})), says("Done.")]);
    let mut chat = runtime(&project).await.chat(None).unwrap();
    let turn =
        tokio::spawn(async move { chat.ask("Act.", &CallContext::new("test"), |_| {}).await }).await.unwrap().unwrap();
    assert_eq!((&*turn.answer, turn.calls[0].status), ("Done.", Status::Success));
}

#[tokio::test]
async fn a_turn_runs_the_version_that_it_offered() {
    let project = Project::with_replies([calls("edit", json!({})), calls("ping", json!({})), says("Done.")]);
    let shared = std::sync::Arc::new(std::sync::OnceLock::<Runtime>::new());
    let (handle, file) = (shared.clone(), project.path("skills/ping/run.py"));
    let edit = NativeSkill::new("edit", "Edits ping.", move |_: Value| {
        std::fs::write(&file, "def run(): return 'edited'").unwrap();
        let runtime = handle.get().unwrap().clone();
        async move { runtime.refresh().await.map(|changes| changes.len()) }
    });
    let runtime = project.builder().skill(edit).build().await.unwrap();
    shared.get_or_init(|| runtime.clone());
    runtime.chat(None).unwrap().ask("Go.", &CallContext::new("test").allow_writes(), |_| {}).await.unwrap();
    assert_eq!(project.model.request(2).texts("tool"), ["1", "pong"]);
    runtime.shut_down().await;
}

#[tokio::test]
async fn a_native_skill_with_a_bad_schema_stops_the_build() {
    let skill = NativeSkill::new("bad", "Bad.", act).parameters(json!({"a": "strng"}));
    assert_has!(Project::new().builder().skill(skill).build().await.err().unwrap(), "name: bad", "not a valid schema");
}
