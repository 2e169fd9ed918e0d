-- States that an engine could not store after an apply, until a person has dealt with them.
CREATE TABLE rescued_states (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    stack TEXT NOT NULL,
    -- Of the state's text.
    digest TEXT NOT NULL UNIQUE,
    -- JSON: where it came from, and how to store it.
    origin TEXT NOT NULL,
    -- Always encrypted.
    body TEXT NOT NULL,
    kept_at BIGINT NOT NULL
);
