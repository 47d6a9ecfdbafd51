//! Conversations and their turns.

use jiff::Timestamp;
use rusqlite::{Connection, Row, params};

use super::columns::{self, Json, Text};
use super::sqlite::Durability;
use super::{Store, StoreError};
use crate::protocol::text::{one_line, shorten};
use crate::protocol::{Conversation, ConversationId, Turn};

const TITLE_CHARS: usize = 80;

impl Store {
    /// Appends `turn` to its conversation, which its first turn creates.
    pub(crate) async fn add_turn(&self, turn: Turn, agent: Option<String>) -> Result<(), StoreError> {
        self.db.write(Durability::Committed, move |db| add_turn(db, &turn, agent.as_deref())).await
    }

    /// The most recently used first. `id` is a whole id, or its end.
    pub async fn conversations(&self, id: Option<&str>, limit: u32) -> Result<Vec<Conversation>, StoreError> {
        let sql = "SELECT * FROM conversations WHERE id LIKE ?1 ORDER BY updated_at DESC LIMIT ?2";
        let pattern = id.map_or_else(|| "%".to_owned(), columns::ending_in);
        let read =
            move |db: &Connection| db.prepare_cached(sql)?.query_map(params![pattern, limit], conversation)?.collect();
        self.db.read(read).await
    }

    /// Oldest first.
    pub async fn turns(&self, id: ConversationId) -> Result<Vec<Turn>, StoreError> {
        let sql = "SELECT * FROM turns WHERE conversation = ?1 ORDER BY number";
        self.db.read(move |db| db.prepare_cached(sql)?.query_map([Text(id)], turn)?.collect()).await
    }
}

fn add_turn(db: &Connection, turn: &Turn, agent: Option<&str>) -> rusqlite::Result<()> {
    let title = one_line(&shorten(turn.request.trim(), TITLE_CHARS));
    let number: u32 = db
        .prepare_cached(
            "INSERT INTO conversations (id, title, agent, turns, updated_at) VALUES (?1, ?2, ?3, 1, ?4)
             ON CONFLICT (id) DO UPDATE SET turns = conversations.turns + 1, agent = ?3, updated_at = ?4
             RETURNING turns",
        )?
        .query_row(params![Text(turn.conversation), title, agent, Timestamp::now().as_microsecond()], |row| {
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
    Ok(())
}

fn conversation(row: &Row<'_>) -> rusqlite::Result<Conversation> {
    Ok(Conversation {
        id: columns::text(row, "id")?,
        title: row.get("title")?,
        agent: row.get("agent")?,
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
