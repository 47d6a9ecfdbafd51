//! The console's loop, over HTTP.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use poem::web::sse::{self, SSE};
use poem::{IntoResponse, Request, Response};
use poem_openapi::OpenApi;
use poem_openapi::param::{Header, Path};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Paging, Tag};
use crate::app::Chat;
use crate::app::actor::{CallOptions, Page};
use crate::protocol::{
    CallError, Conversation, ConversationId, Envelope, ErrorCode, Event, KeyScope, Mode, Origin, Reselection, Turn,
};
use crate::server::extract::{Auth, Body, JSON, Search};
use crate::server::fault::Fault;
use crate::server::reply::{Handled, Reply, described, documented};
use crate::server::{State, spec};

const MAX_TURNS_AT_ONCE: usize = 128;
/// Keeps a proxy from closing a stream while a skill is slow.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"message": "What time is it in Tokyo?", "stream": false}))]
struct ChatRequest {
    message: String,
    /// Goes on with one of this key's conversations.
    conversation: Option<String>,
    /// One of `[agents]`.
    agent: Option<String>,
    /// One of `[models]`. It needs the scope `edit`.
    model: Option<String>,
    user: Option<String>,
    mode: Option<Mode>,
    /// `false` answers once, with the turn.
    stream: Option<bool>,
}

/// The data of each event. Its `type` is also the event's name.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ChatEvent {
    /// The model has been asked, and a new reply begins.
    Asking,
    Text {
        text: String,
    },
    /// The text since `asking` was not the answer after all.
    Withdrawn,
    CallStarted {
        id: String,
        skill: String,
        params: Value,
    },
    CallFinished {
        id: String,
        envelope: Envelope,
    },
    Reselecting(Reselection),
    Notice {
        text: String,
    },
    /// The last event, unless `error` is.
    Done {
        turn: Box<Turn>,
    },
    Error {
        error: CallError,
    },
}

enum Answer {
    Whole(Box<Turn>),
    Streamed(BoxStream<'static, ChatEvent>),
}

/// Frees the conversation for its next turn.
struct Talking(Arc<State>, ConversationId);

pub struct Api;

#[OpenApi(prefix_path = "/api", tag = "Tag::Agents")]
impl Api {
    /// Take one turn of a chat
    ///
    /// The project's model chooses among the skills that this key may call. Closing the connection cancels the turn.
    #[oai(path = "/chat", method = "post", operation_id = "chat")]
    async fn chat(
        &self,
        auth: Auth,
        traceparent: Header<Option<String>>,
        Body(asked): Body<ChatRequest>,
        request: &Request,
    ) -> Handled<Answer> {
        let (mut chat, talking) = open(&auth, &asked).await?;
        let (origin, cancel) = (
            Origin { user: asked.user, traceparent: traceparent.0, ..Origin::default() },
            auth.state.abort.child_token(),
        );
        let context =
            auth.context(CallOptions { mode: asked.mode.unwrap_or_default(), origin, cancel: cancel.clone() })?;
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let client_gone = auth.state.connections.of(request);
        // In a task of its own, a turn whose client has gone still ends in order and is stored.
        auth.state.turns.spawn(async move {
            let cancel_once_gone = async {
                client_gone.cancelled().await;
                context.cancel.cancel();
                std::future::pending().await
            };
            let turn = tokio::select! {
                turn = chat.ask(&asked.message, &context, |event| drop(sender.send(event.into()))) => turn,
                never = cancel_once_gone => never,
            };
            drop(talking);
            let _ = sender.send(turn.map_or_else(
                |error| ChatEvent::Error { error: Fault::from(error).0 },
                |turn| ChatEvent::Done { turn: turn.into() },
            ));
        });
        let cancel_if_dropped = cancel.drop_guard();
        while let Some(event) = receiver.recv().await {
            match event {
                ChatEvent::Error { error } => return Err(error.into()),
                first if asked.stream != Some(false) => {
                    let rest = stream::unfold((receiver, cancel_if_dropped), |(mut receiver, guard)| async {
                        Some((receiver.recv().await?, (receiver, guard)))
                    });
                    return Ok(Answer::Streamed(stream::iter([first]).chain(rest).boxed()));
                }
                ChatEvent::Done { turn } => {
                    return turn
                        .error
                        .clone()
                        .map_or(Ok(Answer::Whole(turn)), |error| Err(Fault::new(ErrorCode::ModelError, error)));
                }
                _ => {}
            }
        }
        Err(Fault::new(ErrorCode::Internal, "the turn ended with no result"))
    }

    /// List conversations
    ///
    /// The most recently used first. Below `admin`, a key sees only its own.
    #[oai(path = "/conversations", method = "get", operation_id = "list_conversations")]
    async fn list(&self, auth: Auth, Search(page): Search<Paging>) -> Handled<Reply<Page<Conversation>>> {
        Ok(Reply(auth.conversations(page.cursor.as_deref(), page.limit).await?))
    }

    /// Read a conversation's turns
    ///
    /// Each has its selection trace: what was offered, ranked, chosen and re-selected, and why.
    #[oai(path = "/conversations/:id", method = "get", operation_id = "get_conversation")]
    async fn get(&self, auth: Auth, id: Path<String>) -> Handled<Reply<Vec<Turn>>> {
        Ok(Reply(auth.turns(&id).await?))
    }
}

/// The conversation is held from before its history is read, so that no turn is made on an old one.
async fn open(auth: &Auth, asked: &ChatRequest) -> Handled<(Chat, Talking)> {
    let invalid = |field: &str, message: String| Fault::new(ErrorCode::InvalidRequest, message).at(field);
    if asked.message.trim().is_empty() {
        return Err(invalid("message", "`message` must have some text".into()));
    }
    let mut chat = auth.chat(asked.agent.as_deref())?;
    let id = asked.conversation.as_deref().map(str::parse::<ConversationId>).transpose();
    let id =
        id.map_err(|_| invalid("conversation", "`conversation` must be the id that an earlier turn gave".into()))?;
    let talking = Talking::begin(&auth.state, id.unwrap_or(chat.id()))?;
    if let Some(id) = id {
        chat.resume(Some(&id.to_string())).await?;
    }
    if let Some(alias) = &asked.model {
        auth.key().require(KeyScope::Edit)?;
        chat.use_model(alias).map_err(|error| invalid("model", error.to_string()))?;
    }
    // A request must not start a download of gigabytes.
    match chat.model().map(|model| model.pending_download) {
        Ok(None) => Ok((chat, talking)),
        Ok(Some(_)) => Err(Fault::new(
            ErrorCode::NotReady,
            "there is no model yet; name one under [model], or run `skilldeck pull`",
        )),
        Err(error) => Err(Fault::new(ErrorCode::NotReady, error.to_string())),
    }
}

impl Talking {
    fn begin(state: &Arc<State>, id: ConversationId) -> Handled<Self> {
        let mut talking = state.talking.lock();
        if talking.len() >= MAX_TURNS_AT_ONCE {
            return Err(CallError::new(
                ErrorCode::Overloaded,
                format!("{MAX_TURNS_AT_ONCE} turns are under way already"),
            )
            .retry_after(2.0)
            .into());
        }
        let busy = || Fault::new(ErrorCode::Conflict, "a turn of this conversation is under way").at("conversation");
        talking.insert(id).then(|| Self(state.clone(), id)).ok_or_else(busy)
    }
}

impl Drop for Talking {
    fn drop(&mut self) {
        self.0.talking.lock().remove(&self.1);
    }
}

impl From<Event<'_>> for ChatEvent {
    fn from(event: Event<'_>) -> Self {
        match event {
            Event::Asking => Self::Asking,
            Event::Text(text) => Self::Text { text: text.into() },
            Event::Withdrawn => Self::Withdrawn,
            Event::CallStarted { id, skill, params } => {
                Self::CallStarted { id: id.into(), skill: skill.into(), params: params.clone() }
            }
            Event::CallFinished { id, envelope } => Self::CallFinished { id: id.into(), envelope: envelope.clone() },
            Event::Reselecting(reselection) => Self::Reselecting(reselection.clone()),
            Event::WithoutEmbedder(reason) => {
                Self::Notice { text: format!("skills are chosen by words alone: {reason}") }
            }
        }
    }
}

documented!(impl[] Answer => described(200, "Server-sent events, or with `stream: false` the turn.", [
    (JSON, spec::as_written::<Turn>()),
    ("text/event-stream", spec::as_event::<ChatEvent>()),
]));

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let named = |event: ChatEvent| {
            let data = json!(event);
            sse::Event::message(data.to_string()).event_type(data["type"].as_str().unwrap_or_default())
        };
        match self {
            Self::Whole(turn) => Reply::<_>(turn).into_response(),
            Self::Streamed(events) => SSE::new(events.map(named)).keep_alive(KEEP_ALIVE).into_response(),
        }
    }
}
