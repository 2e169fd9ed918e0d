-- What must not be forgotten leaves `memos`, and the rest are caches.

-- A state does not record its providers' versions. `in_use` is empty for one that the code has dropped.
CREATE TABLE provider_versions (
    stack TEXT NOT NULL,
    provider TEXT NOT NULL,
    serial BIGINT NOT NULL,
    with_state TEXT NOT NULL,
    in_use TEXT NOT NULL,
    PRIMARY KEY (stack, provider)
);
-- The backend's lock that the last scan found held.
CREATE TABLE seen_locks (stack TEXT PRIMARY KEY, holder TEXT NOT NULL, first_seen BIGINT NOT NULL);
-- Interrupted applies that may have left a lock which cannot be seen, with the state's serial after each.
CREATE TABLE locks_in_doubt (
    stack TEXT NOT NULL,
    token BIGINT NOT NULL,
    serial BIGINT NOT NULL,
    PRIMARY KEY (stack, token)
);
-- States that release 0.1.0 rescued into files. Nothing is applied to a stack that has one.
CREATE TABLE rescued_files (stack TEXT PRIMARY KEY, host TEXT NOT NULL, file TEXT NOT NULL, serial BIGINT NOT NULL);
-- The paths that have held a secret, as JSON.
CREATE TABLE secret_records (stack TEXT PRIMARY KEY, record TEXT NOT NULL);

DELETE FROM memos WHERE value = 'null';
INSERT INTO provider_versions
SELECT stack, listed.key, (memo ->> 'serial')::bigint, listed.value, COALESCE(memo -> 'current' ->> listed.key, '')
FROM (SELECT stack, value::json AS memo FROM memos WHERE name = 'provider versions' OFFSET 0) AS memos,
    json_each_text(memo -> 'with_state') AS listed;
INSERT INTO seen_locks
SELECT stack, value::json ->> 'lock', (extract(epoch FROM (value::json ->> 'first_seen')::timestamptz) * 1000)::bigint
FROM memos WHERE name = 'backend lock';
INSERT INTO locks_in_doubt
SELECT stack, listed.key::bigint, listed.value::bigint
FROM (SELECT stack, value::json AS memo FROM memos WHERE name = 'lock left behind' OFFSET 0) AS memos,
    json_each_text(memo) AS listed;
INSERT INTO rescued_files
SELECT stack, value::json ->> 'host', value::json ->> 'file', (value::json ->> 'serial')::bigint
FROM memos WHERE name = 'rescued state';
INSERT INTO secret_records SELECT stack, value FROM memos WHERE name = 'secrets';
DELETE FROM memos WHERE name IN ('provider versions', 'backend lock', 'lock left behind', 'rescued state', 'secrets');
ALTER TABLE memos RENAME TO caches;

-- Whether the last scan failed because an API wanted fewer requests.
ALTER TABLE stacks ADD COLUMN throttled BIGINT NOT NULL DEFAULT 0;
ALTER TABLE subgraphs ADD COLUMN throttled BIGINT NOT NULL DEFAULT 0;

ALTER TABLE locks DROP COLUMN displaced;
