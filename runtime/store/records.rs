//! Reads the records of calls.

use std::collections::HashMap;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row, params_from_iter};

use super::columns::{self, Text};
use super::{Store, StoreError};
use crate::protocol::{CallNode, Execution, ExecutionFilter, ExecutionId, Mode, Origin, Status};

/// An abridged record leaves out a value that is larger than this.
const BRIEF_BYTES: usize = 2048;

impl Store {
    pub(crate) async fn execution(&self, id: ExecutionId) -> Result<Option<Execution>, StoreError> {
        self.interrupt_expired().await?;
        self.db.read(move |db| by_id(db, id).optional()).await
    }

    /// The call that has this `request_id`, and the hash of what it asked.
    pub(crate) async fn first_call(
        &self,
        caller: &str,
        request_id: &str,
    ) -> Result<Option<(ExecutionId, String)>, StoreError> {
        let sql = "SELECT id, request_hash FROM executions WHERE caller = ?1 AND request_id = ?2";
        let values = [caller.to_owned(), request_id.to_owned()];
        let first = |row: &Row<'_>| Ok((columns::text(row, "id")?, row.get(1)?));
        self.db.read(move |db| db.prepare_cached(sql)?.query_row(values, first).optional()).await
    }

    pub async fn executions(&self, filter: ExecutionFilter) -> Result<Vec<Execution>, StoreError> {
        self.interrupt_expired().await?;
        let (tests, values) = conditions(&filter);
        let small = |column| format!("CASE WHEN octet_length({column}) <= {BRIEF_BYTES} THEN {column} END");
        let selected = match filter.abridged {
            true => format!(
                "id, skill, version, caller, mode, parent, step, agent, conversation, user_name, traceparent, request_id,
                 approved_by, status, mock, truncated, attempts, started_at, duration_ms, lease_until, model, usage, error,
                 NULL AS traceback, '' AS printed, {} AS input, {} AS output",
                small("input"),
                small("output")
            ),
            false => "*".to_owned(),
        };
        let sql = format!("SELECT {selected} FROM executions WHERE {tests} ORDER BY id DESC LIMIT {}", filter.limit);
        self.db.read(move |db| db.prepare(&sql)?.query_map(params_from_iter(values), read)?.collect()).await
    }

    /// The calls that `root` made, each with its own.
    pub async fn call_tree(&self, root: ExecutionId) -> Result<Vec<CallNode>, StoreError> {
        let sql = "
            WITH RECURSIVE below (id) AS (
                SELECT id FROM executions WHERE parent = ?1
                UNION ALL SELECT executions.id FROM executions JOIN below ON executions.parent = below.id
            )
            SELECT id, parent, step, skill, version, status, mock, error, usage, started_at, duration_ms
            FROM below JOIN executions USING (id) ORDER BY id";
        let by_parent = move |db: &Connection| {
            let mut by_parent: HashMap<ExecutionId, Vec<CallNode>> = HashMap::new();
            for found in db.prepare_cached(sql)?.query_map([Text(root)], read_node)? {
                let (parent, node) = found?;
                by_parent.entry(parent).or_default().push(node);
            }
            Ok(by_parent)
        };
        Ok(children_of(root, &mut self.db.read(by_parent).await?))
    }
}

/// The least id that a call at `time` can have.
pub(super) fn id_at(time: Timestamp) -> String {
    ExecutionId::from_u128(u128::try_from(time.as_millisecond()).unwrap_or_default() << 80).to_string()
}

fn conditions(filter: &ExecutionFilter) -> (String, Vec<String>) {
    let by_id = filter.id.as_ref().map(|id| match id.parse::<ExecutionId>() {
        Ok(whole) => ("id = ?", whole.to_string()),
        Err(_) => ("id LIKE ?", columns::ending_in(id)),
    });
    // A partial index is used only where its own condition is spelt out.
    let by_status =
        |status| if status == Status::Success { "status = ?" } else { "status <> 'success' AND status = ?" };
    let by_mode = |mode| if mode == Mode::Test { "mode = 'test' AND mode = ?" } else { "mode = ?" };
    // SQLite cannot tell that a status or a conversation picks out fewer calls than a skill or a caller does.
    let is_narrow = filter.status.is_some_and(|status| status != Status::Success)
        || filter.conversation.is_some()
        || filter.user.is_some();
    let others = [
        (if is_narrow { "skill || '' = ?" } else { "skill = ?" }, filter.skill.clone()),
        (if is_narrow || filter.skill.is_some() { "caller || '' = ?" } else { "caller = ?" }, filter.caller.clone()),
        ("version = CAST(? AS INTEGER)", filter.version.map(|number| number.to_string())),
        ("agent = ?", filter.agent.clone()),
        ("conversation = ?", filter.conversation.clone()),
        ("user_name = ?", filter.user.clone()),
        ("id >= ?", filter.since.map(id_at)),
        ("id < ?", filter.until.map(id_at)),
        ("id < ?", filter.before.map(|id| id.to_string())),
    ];
    let given = (others.into_iter().filter_map(|(test, value)| Some((test, value?))))
        .chain(by_id)
        .chain(filter.status.map(|status| (by_status(status), status.to_string())))
        .chain(filter.mode.map(|mode| (by_mode(mode), mode.to_string())));
    let (mut tests, values): (Vec<_>, Vec<_>) = given.unzip();
    // A call whose parent died before it was recorded has no tree to appear in.
    let is_outermost = "NOT EXISTS (SELECT 1 FROM executions AS above WHERE above.id = executions.parent)";
    tests.push(if filter.outermost { is_outermost } else { "TRUE" });
    (tests.join(" AND "), values)
}

fn children_of(parent: ExecutionId, by_parent: &mut HashMap<ExecutionId, Vec<CallNode>>) -> Vec<CallNode> {
    let children = by_parent.remove(&parent).unwrap_or_default().into_iter();
    children.map(|node| CallNode { children: children_of(node.execution_id, by_parent), ..node }).collect()
}

fn read_node(row: &Row<'_>) -> rusqlite::Result<(ExecutionId, CallNode)> {
    let node = CallNode {
        execution_id: columns::text(row, "id")?,
        step: row.get("step")?,
        skill: row.get("skill")?,
        version: row.get("version")?,
        status: columns::text(row, "status")?,
        mock: row.get("mock")?,
        error: columns::optional_json(row, "error")?,
        usage: columns::optional_json(row, "usage")?,
        started_at: columns::time(row, "started_at")?,
        duration_ms: row.get("duration_ms")?,
        children: Vec::new(),
    };
    Ok((columns::text(row, "parent")?, node))
}

pub(super) fn by_id(db: &Connection, id: ExecutionId) -> rusqlite::Result<Execution> {
    db.prepare_cached("SELECT * FROM executions WHERE id = ?1")?.query_row([Text(id)], read)
}

fn read(row: &Row<'_>) -> rusqlite::Result<Execution> {
    let status = columns::text(row, "status")?;
    Ok(Execution {
        id: columns::text(row, "id")?,
        skill: row.get("skill")?,
        version: row.get("version")?,
        caller: row.get("caller")?,
        mode: columns::text(row, "mode")?,
        parent: columns::optional_text(row, "parent")?,
        origin: Origin {
            agent: row.get("agent")?,
            conversation: row.get("conversation")?,
            user: row.get("user_name")?,
            traceparent: row.get("traceparent")?,
        },
        request_id: row.get("request_id")?,
        approved_by: row.get("approved_by")?,
        queued: status == Status::Running && row.get::<_, Option<i64>>("lease_until")?.is_none(),
        status,
        input: columns::optional_json(row, "input")?.unwrap_or_default(),
        output: columns::optional_json(row, "output")?,
        mock: row.get("mock")?,
        truncated: row.get("truncated")?,
        error: columns::optional_json(row, "error")?,
        step: row.get("step")?,
        model: row.get("model")?,
        usage: columns::optional_json(row, "usage")?,
        traceback: row.get("traceback")?,
        printed: row.get("printed")?,
        attempts: row.get("attempts")?,
        started_at: columns::time(row, "started_at")?,
        duration_ms: row.get("duration_ms")?,
    })
}
