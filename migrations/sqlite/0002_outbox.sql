-- Alerts, written with the findings that they speak of, and sent in the order of their ids.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    channel TEXT NOT NULL,
    -- The same on every attempt, so that a receiver can tell a duplicate.
    delivery TEXT NOT NULL,
    alert TEXT NOT NULL,
    -- queued, delivered or failed.
    status TEXT NOT NULL DEFAULT 'queued',
    -- Also fences off a sender whose claim has run out.
    attempts BIGINT NOT NULL DEFAULT 0,
    error TEXT NOT NULL DEFAULT '',
    queued_at BIGINT NOT NULL,
    -- driftd's own backoff, which a process that has just started may cut short.
    retry_at BIGINT NOT NULL DEFAULT 0,
    -- A sender's claim or a service's Retry-After, which nobody may cut short.
    held_until BIGINT NOT NULL DEFAULT 0,
    finished_at BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX outbox_by_channel ON outbox (channel, status, id);

-- What each channel has been told about a stack or a notice.
CREATE TABLE alert_records (
    channel TEXT NOT NULL,
    scope TEXT NOT NULL,
    record TEXT NOT NULL DEFAULT '{}',
    -- Zero when nothing waits for a digest.
    digest_at BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (channel, scope)
);

-- The messages that a channel can still update in place.
CREATE TABLE alert_posts (
    channel TEXT NOT NULL,
    scope TEXT NOT NULL,
    posts TEXT NOT NULL,
    PRIMARY KEY (channel, scope)
);
