-- Failed scans in a row.
ALTER TABLE stacks ADD COLUMN failures BIGINT NOT NULL DEFAULT 0;
ALTER TABLE subgraphs ADD COLUMN failures BIGINT NOT NULL DEFAULT 0;
-- How long the last attempt took.
ALTER TABLE stacks ADD COLUMN took BIGINT NOT NULL DEFAULT 0;
ALTER TABLE subgraphs ADD COLUMN took BIGINT NOT NULL DEFAULT 0;
-- When it was first scheduled or tried. What was never checked is overdue counting from here.
ALTER TABLE stacks ADD COLUMN watched_since BIGINT NOT NULL DEFAULT 0;
ALTER TABLE subgraphs ADD COLUMN watched_since BIGINT NOT NULL DEFAULT 0;

-- Scans asked for out of turn. A scan that begins later answers the request.
CREATE TABLE scan_requests (
    stack TEXT NOT NULL,
    -- Empty for all of the stack.
    subgraph TEXT NOT NULL,
    requested_at BIGINT NOT NULL,
    PRIMARY KEY (stack, subgraph)
);

-- What scheduled scans have spent of the hourly budget. A negative row gives some back.
CREATE TABLE refreshes (
    at BIGINT NOT NULL,
    resources BIGINT NOT NULL
);

-- Trouble of driftd's own that has not been resolved, whether or not any channel takes it.
CREATE TABLE notices (
    name TEXT PRIMARY KEY,
    stack TEXT NOT NULL,
    severity TEXT NOT NULL,
    title TEXT NOT NULL,
    detail TEXT NOT NULL,
    raised_at BIGINT NOT NULL,
    last_raised_at BIGINT NOT NULL
);

-- Retention may remove entries from before the horizon that it has set. Nothing else is rewritten.
DROP TRIGGER transactions_are_append_only ON transactions;
CREATE TRIGGER transactions_are_append_only BEFORE UPDATE OR TRUNCATE ON transactions
FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewriting();
CREATE FUNCTION horizon() RETURNS BIGINT LANGUAGE sql STABLE AS
$$ SELECT COALESCE((SELECT CAST(value AS BIGINT) FROM settings WHERE name = 'horizon'), 0) $$;
CREATE TRIGGER transactions_are_not_deleted BEFORE DELETE ON transactions
FOR EACH ROW WHEN (OLD.at >= horizon()) EXECUTE FUNCTION refuse_rewriting();
