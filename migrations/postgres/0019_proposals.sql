-- Answers between their plan and their apply. The plan's file holds secrets, and stays with the process that made it.
CREATE TABLE proposals (
    id TEXT PRIMARY KEY,
    stack TEXT NOT NULL,
    -- The lease of the process that has the file.
    token BIGINT NOT NULL,
    status TEXT NOT NULL,
    -- JSON: what was asked for.
    request TEXT NOT NULL,
    -- JSON, masked.
    record TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    -- When it took its status.
    moved_at BIGINT NOT NULL
);
CREATE INDEX proposals_by_stack ON proposals (stack, started_at);
