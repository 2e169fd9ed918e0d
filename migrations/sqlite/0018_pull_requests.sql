-- The pull requests that driftd has opened and still looks after, and those that people have closed.
CREATE TABLE pull_requests (
    stack TEXT NOT NULL,
    name TEXT NOT NULL,
    -- JSON, masked.
    record TEXT NOT NULL,
    PRIMARY KEY (stack, name)
);
