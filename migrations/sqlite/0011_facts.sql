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
SELECT stack, listed.key, memos.value ->> 'serial', listed.value,
    COALESCE((SELECT used.value FROM json_each(memos.value, '$.current') AS used WHERE used.key = listed.key), '')
FROM (SELECT * FROM memos WHERE name = 'provider versions') AS memos, json_each(memos.value, '$.with_state') AS listed;
INSERT INTO seen_locks
SELECT stack, value ->> 'lock', CAST(round(unixepoch(value ->> 'first_seen', 'subsec') * 1000) AS BIGINT)
FROM memos WHERE name = 'backend lock';
INSERT INTO locks_in_doubt
SELECT stack, CAST(listed.key AS BIGINT), listed.value
FROM (SELECT * FROM memos WHERE name = 'lock left behind') AS memos, json_each(memos.value) AS listed;
INSERT INTO rescued_files
SELECT stack, value ->> 'host', value ->> 'file', value ->> 'serial' FROM memos WHERE name = 'rescued state';
INSERT INTO secret_records SELECT stack, value FROM memos WHERE name = 'secrets';
DELETE FROM memos WHERE name IN ('provider versions', 'backend lock', 'lock left behind', 'rescued state', 'secrets');
ALTER TABLE memos RENAME TO caches;

-- Whether the last scan failed because an API wanted fewer requests.
ALTER TABLE stacks ADD COLUMN throttled BIGINT NOT NULL DEFAULT 0;
ALTER TABLE subgraphs ADD COLUMN throttled BIGINT NOT NULL DEFAULT 0;

ALTER TABLE locks DROP COLUMN displaced;
