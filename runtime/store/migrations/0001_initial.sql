-- Times are microseconds since 1970, UTC. JSON is kept as text.

-- One row. The id finds the skills' data folders again after the project is moved. The revision goes up with every
-- entry of the audit log but a folder's, and tells other processes to read the keys and lists again.
CREATE TABLE project (id TEXT NOT NULL, revision BIGINT NOT NULL);
INSERT INTO project (id, revision) VALUES (lower(hex(randomblob(8))), 0);

-- File contents by hash, so an edit to one file does not store the others again.
CREATE TABLE blobs (
    hash    TEXT PRIMARY KEY,
    content BLOB NOT NULL
);

CREATE TABLE versions (
    skill       TEXT NOT NULL,
    number      INTEGER NOT NULL,
    label       TEXT,
    digest      TEXT NOT NULL,
    created_at  BIGINT NOT NULL,
    author      TEXT NOT NULL,
    status      TEXT NOT NULL,
    approved_by TEXT,
    -- For a draft: the version that was serving when work on it began.
    base        INTEGER,
    PRIMARY KEY (skill, number),
    UNIQUE (skill, digest)
);
CREATE INDEX revoked_versions ON versions (skill, number) WHERE status = 'revoked';

CREATE TABLE version_files (
    skill      TEXT NOT NULL,
    number     INTEGER NOT NULL,
    path       TEXT NOT NULL,
    hash       TEXT NOT NULL REFERENCES blobs (hash),
    executable BOOLEAN NOT NULL,
    PRIMARY KEY (skill, number, path),
    FOREIGN KEY (skill, number) REFERENCES versions (skill, number)
);

-- The version that each folder serves: the last good one that it held.
CREATE TABLE folders (
    path        TEXT PRIMARY KEY,
    fingerprint TEXT,
    skill       TEXT NOT NULL,
    number      INTEGER NOT NULL,
    FOREIGN KEY (skill, number) REFERENCES versions (skill, number)
);

-- The version that the next edit of each skill builds on, while it is not the one that serves.
CREATE TABLE drafts (
    skill  TEXT PRIMARY KEY,
    number INTEGER NOT NULL,
    FOREIGN KEY (skill, number) REFERENCES versions (skill, number)
);

CREATE TABLE canaries (
    skill   TEXT PRIMARY KEY,
    number  INTEGER NOT NULL,
    percent INTEGER NOT NULL,
    FOREIGN KEY (skill, number) REFERENCES versions (skill, number)
);

CREATE TABLE keys (
    name       TEXT PRIMARY KEY,
    hash       TEXT NOT NULL,
    scope      TEXT NOT NULL,
    agent      TEXT,
    rate_limit INTEGER,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

CREATE TABLE allow_lists (
    skill TEXT PRIMARY KEY,
    list  TEXT NOT NULL
);

CREATE TABLE audit (
    id      INTEGER PRIMARY KEY,
    at      BIGINT NOT NULL,
    author  TEXT NOT NULL,
    action  TEXT NOT NULL,
    skill   TEXT,
    version INTEGER,
    detail  TEXT NOT NULL
);
CREATE INDEX audit_by_skill ON audit (skill, id);

-- The large columns come last, so that a filter does not read past them.
CREATE TABLE executions (
    id            TEXT PRIMARY KEY,
    skill         TEXT NOT NULL,
    version       INTEGER,
    caller        TEXT NOT NULL,
    mode          TEXT NOT NULL,
    parent        TEXT,
    step          TEXT,
    agent         TEXT,
    conversation  TEXT,
    user_name     TEXT,
    traceparent   TEXT,
    request_id    TEXT,
    request_hash  TEXT,
    approved_by   TEXT,
    status        TEXT NOT NULL,
    mock          BOOLEAN NOT NULL,
    truncated     BOOLEAN NOT NULL,
    attempts      INTEGER NOT NULL,
    started_at    BIGINT NOT NULL,
    duration_ms   DOUBLE PRECISION NOT NULL,
    -- While it runs: the process that runs it, until when that process is believed alive, and whether it is to stop.
    process       TEXT,
    lease_until   BIGINT,
    cancelling    BOOLEAN NOT NULL DEFAULT FALSE,
    model         TEXT,
    usage         TEXT,
    error         TEXT,
    traceback     TEXT,
    printed       TEXT NOT NULL,
    input         TEXT NOT NULL,
    output        TEXT
);
CREATE INDEX executions_by_skill ON executions (skill, id);
CREATE INDEX executions_by_caller ON executions (caller, id);
CREATE INDEX executions_by_status ON executions (status, id) WHERE status <> 'success';
CREATE INDEX executions_by_mode ON executions (id) WHERE mode = 'test';
CREATE INDEX executions_by_agent ON executions (agent, id) WHERE agent IS NOT NULL;
CREATE INDEX executions_by_conversation ON executions (conversation, id) WHERE conversation IS NOT NULL;
CREATE INDEX executions_by_user ON executions (user_name, id) WHERE user_name IS NOT NULL;
CREATE INDEX executions_by_parent ON executions (parent) WHERE parent IS NOT NULL;
CREATE INDEX executions_by_lease ON executions (lease_until) WHERE lease_until IS NOT NULL;
CREATE UNIQUE INDEX executions_by_request ON executions (caller, request_id) WHERE request_id IS NOT NULL;

-- Calls that have not started. One is not ready while it awaits approval.
CREATE TABLE jobs (
    id    TEXT PRIMARY KEY REFERENCES executions (id),
    skill TEXT NOT NULL,
    ready BOOLEAN NOT NULL,
    job   TEXT NOT NULL
);
CREATE INDEX jobs_by_skill ON jobs (ready, skill, id);

CREATE TABLE schedules (
    name           TEXT PRIMARY KEY,
    skill          TEXT NOT NULL,
    params         TEXT NOT NULL,
    cron           TEXT NOT NULL,
    zone           TEXT NOT NULL,
    catch_up       BOOLEAN NOT NULL,
    paused         BOOLEAN NOT NULL,
    creator        TEXT NOT NULL,
    next_run       BIGINT,
    last_execution TEXT,
    missed         BIGINT NOT NULL,
    last_missed    BIGINT
);

-- Calls that have ended and are not yet in the rollups. Adding to those in batches keeps it out of a call's way.
CREATE TABLE uncounted (id TEXT PRIMARY KEY) WITHOUT ROWID;

-- In the rollups, `period` is a length in seconds and `start` is seconds since 1970. Skill '' is all skills together.
CREATE TABLE call_rollups (
    period      BIGINT NOT NULL,
    start       BIGINT NOT NULL,
    skill       TEXT NOT NULL,
    version     INTEGER NOT NULL,
    successes   BIGINT NOT NULL,
    failures    BIGINT NOT NULL,
    cancelled   BIGINT NOT NULL,
    refused     BIGINT NOT NULL,
    total_ms    DOUBLE PRECISION NOT NULL,
    bins        BLOB NOT NULL,
    last_id     TEXT,
    last_status TEXT,
    PRIMARY KEY (period, start, skill, version)
) WITHOUT ROWID;
CREATE INDEX call_rollups_by_skill ON call_rollups (skill, period, start);

CREATE TABLE usage_rollups (
    period        BIGINT NOT NULL,
    start         BIGINT NOT NULL,
    agent         TEXT NOT NULL,
    skill         TEXT NOT NULL,
    model         TEXT NOT NULL,
    input_tokens  BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost          DOUBLE PRECISION,
    PRIMARY KEY (period, start, agent, skill, model)
) WITHOUT ROWID;

CREATE TABLE value_rollups (
    skill     TEXT NOT NULL,
    parameter TEXT NOT NULL,
    period    BIGINT NOT NULL,
    start     BIGINT NOT NULL,
    commonest TEXT NOT NULL,
    PRIMARY KEY (skill, period, start, parameter)
);

CREATE TABLE conversations (
    id         TEXT PRIMARY KEY,
    title      TEXT NOT NULL,
    agent      TEXT,
    -- The caller whose key started it. NULL for one of this machine's console.
    owner      TEXT,
    turns      INTEGER NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX conversations_by_time ON conversations (updated_at);
CREATE INDEX conversations_by_owner ON conversations (owner, updated_at);

CREATE TABLE turns (
    conversation TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    number       INTEGER NOT NULL,
    model        TEXT NOT NULL,
    stop         TEXT NOT NULL,
    started_at   BIGINT NOT NULL,
    duration_ms  DOUBLE PRECISION NOT NULL,
    error        TEXT,
    request      TEXT NOT NULL,
    answer       TEXT NOT NULL,
    usage        TEXT NOT NULL,
    calls        TEXT NOT NULL,
    selection    TEXT NOT NULL,
    messages     TEXT NOT NULL,
    PRIMARY KEY (conversation, number)
);

CREATE TABLE eval_runs (
    id           INTEGER PRIMARY KEY,
    at           BIGINT NOT NULL,
    author       TEXT NOT NULL,
    mode         TEXT NOT NULL,
    passed       BOOLEAN NOT NULL,
    cases        INTEGER NOT NULL,
    cases_passed INTEGER NOT NULL,
    suites       TEXT NOT NULL
);
