//! Conversations and their turns.

use jiff::Timestamp;
use rusqlite::{Connection, Row, params};

use super::columns::{self, Json, Text};
use super::sqlite::Durability;
use super::{Store, StoreError};
use crate::protocol::text::{one_line, shorten};
use crate::protocol::{Conversation, ConversationId, Turn, UsageRow};

const TITLE_CHARS: usize = 80;

#[derive(Clone)]
pub enum Whose {
    Anyones,
    /// `None` is this machine's console.
    Only(Option<String>),
}

impl Store {
    /// Appends `turn` to its conversation, which its first turn creates.
    pub(crate) async fn add_turn(
        &self,
        turn: Turn,
        agent: Option<String>,
        owner: Option<String>,
    ) -> Result<(), StoreError> {
        self.db.write(Durability::Committed, move |db| add_turn(db, &turn, agent, owner)).await
    }

    /// The most recently used first. `id` is a whole id, or its end.
    pub(crate) async fn conversations(
        &self,
        whose: Whose,
        id: Option<&str>,
        before: Option<Timestamp>,
        limit: u32,
    ) -> Result<Vec<Conversation>, StoreError> {
        let (of_owner, owner) = match whose {
            Whose::Anyones => ("?1 IS NULL", None),
            Whose::Only(owner) => ("owner IS NOT DISTINCT FROM ?1", owner),
        };
        let (of_id, id) = match id.map(|id| (id, id.parse::<ConversationId>())) {
            Some((_, Ok(whole))) => ("id = ?2", whole.to_string()),
            other => ("id LIKE ?2", other.map_or_else(|| "%".to_owned(), |(tail, _)| columns::ending_in(tail))),
        };
        let sql = format!(
            "SELECT * FROM conversations WHERE {of_owner} AND {of_id} AND updated_at < ?3 ORDER BY updated_at DESC LIMIT ?4"
        );
        let before = before.map_or(i64::MAX, Timestamp::as_microsecond);
        self.db
            .read(move |db| {
                db.prepare_cached(&sql)?.query_map(params![owner, id, before, limit], conversation)?.collect()
            })
            .await
    }

    /// Oldest first.
    pub async fn turns(&self, id: ConversationId) -> Result<Vec<Turn>, StoreError> {
        let sql = "SELECT * FROM turns WHERE conversation = ?1 ORDER BY number";
        self.db.read(move |db| db.prepare_cached(sql)?.query_map([Text(id)], turn)?.collect()).await
    }
}

fn add_turn(db: &Connection, turn: &Turn, agent: Option<String>, owner: Option<String>) -> rusqlite::Result<()> {
    let title = one_line(&shorten(turn.request.trim(), TITLE_CHARS));
    let number: u32 = db
        .prepare_cached(
            "INSERT INTO conversations (id, title, agent, turns, updated_at, owner) VALUES (?1, ?2, ?3, 1, ?4, ?5)
             ON CONFLICT (id) DO UPDATE SET turns = conversations.turns + 1, agent = ?3, updated_at = ?4
             RETURNING turns",
        )?
        .query_row(params![Text(turn.conversation), title, agent, Timestamp::now().as_microsecond(), owner], |row| {
            row.get(0)
        })?;
    db.prepare_cached(
        "INSERT INTO turns (
             conversation, number, model, stop, started_at, duration_ms, error, request, answer, usage, calls,
             selection, messages
         )
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)",
    )?
    .execute(params![
        Text(turn.conversation),
        number,
        turn.model,
        Text(turn.stop),
        turn.started_at.as_microsecond(),
        turn.duration_ms,
        turn.error,
        turn.request,
        turn.answer,
        Json(&turn.usage),
        Json(&turn.calls),
        Json(&turn.selection),
        Json(&turn.messages),
    ])?;
    let spent = UsageRow {
        agent: agent.unwrap_or_default(),
        skill: String::new(),
        model: turn.model.clone(),
        usage: turn.usage,
    };
    super::rollups::add_usage(db, turn.started_at, &spent)
}

fn conversation(row: &Row<'_>) -> rusqlite::Result<Conversation> {
    Ok(Conversation {
        id: columns::text(row, "id")?,
        title: row.get("title")?,
        agent: row.get("agent")?,
        owner: row.get("owner")?,
        turns: row.get("turns")?,
        updated_at: columns::time(row, "updated_at")?,
    })
}

fn turn(row: &Row<'_>) -> rusqlite::Result<Turn> {
    Ok(Turn {
        answer: row.get("answer")?,
        calls: columns::json(row, "calls")?,
        stop: columns::text(row, "stop")?,
        error: row.get("error")?,
        request: row.get("request")?,
        conversation: columns::text(row, "conversation")?,
        model: row.get("model")?,
        selection: columns::json(row, "selection")?,
        usage: columns::json(row, "usage")?,
        started_at: columns::time(row, "started_at")?,
        duration_ms: row.get("duration_ms")?,
        messages: columns::json(row, "messages")?,
    })
}
