-- A hosted state is the graph whose `stack` is '/state/NAME'. No scan writes to that graph.
-- A body is JSON, or 'sealed:KEY:BASE64' where the state has a key.

-- Its writers take turns by locking this row.
CREATE TABLE hosted_states (
    stack TEXT PRIMARY KEY,
    -- Counts the writes.
    version BIGINT NOT NULL DEFAULT 0
);

ALTER TABLE resources ADD COLUMN version BIGINT NOT NULL DEFAULT 0;
ALTER TABLE resources ADD COLUMN body TEXT NOT NULL DEFAULT '';

-- The current rows that are no resource instance: outputs, and the file's remaining fields.
CREATE TABLE state_parts (
    stack TEXT NOT NULL,
    address TEXT NOT NULL,
    version BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (stack, address)
);

-- Rows of both tables as they were from `version` until `replaced_in`.
CREATE TABLE state_history (
    stack TEXT NOT NULL,
    replaced_in BIGINT NOT NULL,
    address TEXT NOT NULL,
    version BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (stack, replaced_in, address)
);

CREATE TABLE state_versions (
    stack TEXT NOT NULL,
    version BIGINT NOT NULL,
    lineage TEXT NOT NULL,
    serial BIGINT NOT NULL,
    -- The lock that it was written under, if any.
    run TEXT NOT NULL,
    -- Its row in `transactions`: who, when and what.
    entry BIGINT NOT NULL,
    PRIMARY KEY (stack, version)
);

CREATE TABLE state_changes (
    stack TEXT NOT NULL,
    version BIGINT NOT NULL,
    address TEXT NOT NULL,
    -- added, changed or removed.
    change TEXT NOT NULL,
    PRIMARY KEY (stack, version, address)
);

-- Whoever has held locks. A run outlives its lease, so that a late upload can be placed.
CREATE TABLE state_runs (
    stack TEXT NOT NULL,
    id TEXT NOT NULL,
    token BIGINT NOT NULL,
    actor TEXT NOT NULL,
    who TEXT NOT NULL,
    operation TEXT NOT NULL,
    -- The version that it started from.
    base BIGINT NOT NULL,
    -- Of its last upload.
    serial BIGINT NOT NULL DEFAULT 0,
    -- The ID that its engine locked with. Empty until then, and the run's own ID for a stock engine.
    engine_lock TEXT NOT NULL,
    began_at BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (stack, id)
);
CREATE INDEX state_runs_by_token ON state_runs (token);

-- Uploads that could not be stored as the state, until they are recovered or discarded.
CREATE TABLE kept_uploads (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    stack TEXT NOT NULL,
    run TEXT NOT NULL,
    actor TEXT NOT NULL,
    base BIGINT NOT NULL,
    reason TEXT NOT NULL,
    kept_at BIGINT NOT NULL,
    digest TEXT NOT NULL,
    body TEXT NOT NULL
);
