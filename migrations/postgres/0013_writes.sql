-- Calls that changed a resource, as an audit log told of them. They wait here for the scan that sees the drift.
CREATE TABLE writes (
    stack TEXT NOT NULL,
    address TEXT NOT NULL,
    id TEXT NOT NULL,
    at BIGINT NOT NULL,
    -- JSON: who, how and which call. It has none of the call's parameters.
    record TEXT NOT NULL,
    PRIMARY KEY (stack, address, id)
);
CREATE INDEX writes_by_time ON writes (stack, at);
