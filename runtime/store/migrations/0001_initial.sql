-- Times are microseconds since 1970, UTC. JSON is kept as text.

-- One row. The id finds the skills' data folders again after the project is moved.
CREATE TABLE project (id TEXT NOT NULL);
INSERT INTO project (id) VALUES (lower(hex(randomblob(8))));

-- File contents by hash, so an edit to one file does not store the others again.
CREATE TABLE blobs (
    hash    TEXT PRIMARY KEY,
    content BLOB NOT NULL
);

CREATE TABLE versions (
    skill      TEXT NOT NULL,
    number     INTEGER NOT NULL,
    label      TEXT,
    digest     TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (skill, number),
    UNIQUE (skill, digest)
);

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

-- The large columns come last, so that a filter does not read past them.
CREATE TABLE executions (
    id            TEXT PRIMARY KEY,
    skill         TEXT NOT NULL,
    version       INTEGER,
    caller        TEXT NOT NULL,
    mode          TEXT NOT NULL,
    parent        TEXT,
    step          TEXT,
    conversation  TEXT,
    status        TEXT NOT NULL,
    mock          BOOLEAN NOT NULL,
    truncated     BOOLEAN NOT NULL,
    attempts      INTEGER NOT NULL,
    started_at    BIGINT NOT NULL,
    duration_ms   DOUBLE PRECISION NOT NULL,
    -- While it runs: the process that runs it, and until when that process is believed alive.
    process       TEXT,
    lease_until   BIGINT,
    model         TEXT,
    usage         TEXT,
    error         TEXT,
    traceback     TEXT,
    printed       TEXT NOT NULL,
    input         TEXT NOT NULL,
    output        TEXT
);
CREATE INDEX executions_by_skill ON executions (skill, id);
CREATE INDEX executions_by_parent ON executions (parent) WHERE parent IS NOT NULL;
CREATE INDEX executions_by_lease ON executions (lease_until) WHERE lease_until IS NOT NULL;

CREATE TABLE conversations (
    id         TEXT PRIMARY KEY,
    title      TEXT NOT NULL,
    agent      TEXT,
    turns      INTEGER NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX conversations_by_time ON conversations (updated_at);

CREATE TABLE turns (
    conversation TEXT NOT NULL REFERENCES conversations (id),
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
