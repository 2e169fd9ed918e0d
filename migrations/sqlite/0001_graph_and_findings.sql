-- Only BIGINT and TEXT columns, so that one set of queries serves SQLite and PostgreSQL.
-- Times are milliseconds since 1970.

-- Leases expire by the database's clock, on which every process agrees.
CREATE VIEW clock AS SELECT CAST((julianday('now') - 2440587.5) * 86400000 AS BIGINT) AS now_ms;

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE stacks (
    name TEXT PRIMARY KEY,
    -- JSON: where a stack that no configuration names can be found again.
    location TEXT NOT NULL DEFAULT '',
    lineage TEXT NOT NULL DEFAULT '',
    serial BIGINT NOT NULL DEFAULT 0,
    status TEXT NOT NULL DEFAULT '',
    error TEXT NOT NULL DEFAULT '',
    scanned_at BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE resources (
    stack TEXT NOT NULL,
    address TEXT NOT NULL,
    -- The address without its instance key: what dependencies refer to.
    resource TEXT NOT NULL,
    -- Empty for data sources.
    subgraph TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (stack, address)
);
CREATE INDEX resources_by_resource ON resources (stack, resource);

CREATE TABLE dependencies (
    stack TEXT NOT NULL,
    depends_on TEXT NOT NULL,
    resource TEXT NOT NULL,
    PRIMARY KEY (stack, depends_on, resource)
);

CREATE TABLE transactions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    stack TEXT NOT NULL,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    kind TEXT NOT NULL,
    -- The finding that the entry is about, if any.
    subject TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX transactions_by_subject ON transactions (stack, subject, id);
CREATE TRIGGER transactions_are_not_updated BEFORE UPDATE ON transactions
BEGIN SELECT RAISE(ABORT, 'the transactions log is append-only'); END;
CREATE TRIGGER transactions_are_not_deleted BEFORE DELETE ON transactions
BEGIN SELECT RAISE(ABORT, 'the transactions log is append-only'); END;

CREATE TABLE subgraphs (
    stack TEXT NOT NULL,
    name TEXT NOT NULL,
    resources BIGINT NOT NULL,
    status TEXT NOT NULL DEFAULT '',
    detail TEXT NOT NULL DEFAULT '',
    attempted_at BIGINT NOT NULL DEFAULT 0,
    checked_at BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (stack, name)
);

-- Each resource as the state had it when it was last judged. Secrets are keyed digests.
CREATE TABLE baselines (
    stack TEXT NOT NULL,
    address TEXT NOT NULL,
    resource_type TEXT NOT NULL,
    digest TEXT NOT NULL,
    attributes TEXT NOT NULL,
    PRIMARY KEY (stack, address)
);
CREATE INDEX baselines_by_type ON baselines (resource_type);

-- A token is never used twice, so it fences off a holder whose lease ran out.
CREATE TABLE leases (
    token INTEGER PRIMARY KEY AUTOINCREMENT,
    stack TEXT NOT NULL,
    holder TEXT NOT NULL,
    process TEXT NOT NULL,
    purpose TEXT NOT NULL,
    taken_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE locks (
    token BIGINT NOT NULL REFERENCES leases (token) ON DELETE CASCADE,
    address TEXT NOT NULL,
    access TEXT NOT NULL,
    displaced BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (token, address)
);

CREATE TABLE findings (
    id TEXT PRIMARY KEY,
    stack TEXT NOT NULL,
    address TEXT NOT NULL,
    subgraph TEXT NOT NULL,
    kind TEXT NOT NULL,
    severity TEXT NOT NULL,
    first_seen BIGINT NOT NULL,
    -- Zero while the finding is open.
    closed_at BIGINT NOT NULL,
    closed_because TEXT NOT NULL,
    finding TEXT NOT NULL,
    evidence TEXT NOT NULL
);
CREATE INDEX findings_by_stack ON findings (closed_at, stack);

CREATE TABLE holds (
    stack TEXT NOT NULL,
    pattern TEXT NOT NULL,
    reason TEXT NOT NULL,
    actor TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (stack, pattern)
);

-- Applies whose outcome is not in the log yet.
CREATE TABLE intents (
    token BIGINT PRIMARY KEY,
    stack TEXT NOT NULL,
    intent TEXT NOT NULL
);

-- JSON that one scan leaves for the next: results that are dear to compute, and what it noticed.
CREATE TABLE memos (
    stack TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (stack, name)
);
