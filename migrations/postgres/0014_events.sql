-- Keyed digests of the keys by which audit events name each resource's object.
CREATE TABLE resource_keys (
    stack TEXT NOT NULL,
    address TEXT NOT NULL,
    key_digest TEXT NOT NULL,
    PRIMARY KEY (stack, address, key_digest)
);
CREATE INDEX resource_keys_by_digest ON resource_keys (key_digest);
-- A keyed digest of all that the stack's keys were derived from. Empty until they have been.
ALTER TABLE surveys ADD COLUMN keys_made_for TEXT NOT NULL DEFAULT '';

-- The events that have named a subgraph, merged. A scan that begins after `last_at` answers them.
CREATE TABLE bursts (
    stack TEXT NOT NULL,
    subgraph TEXT NOT NULL,
    cause TEXT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    -- How many bursts came just before this one.
    streak BIGINT NOT NULL,
    PRIMARY KEY (stack, subgraph, cause)
);
CREATE INDEX bursts_by_time ON bursts (last_at);

-- The events whose scan has been queued, so that a repeat queues no other.
CREATE TABLE seen_events (
    stack TEXT NOT NULL,
    digest TEXT NOT NULL,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (stack, digest)
);
