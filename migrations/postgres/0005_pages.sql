-- What the pages and the API read is answered from indexes alone, however many findings there are.
ALTER TABLE findings ADD COLUMN urgency BIGINT GENERATED ALWAYS AS
    (CASE severity WHEN 'high' THEN 0 WHEN 'medium' THEN 1 WHEN 'low' THEN 2 ELSE 3 END) STORED;
CREATE INDEX findings_worst_first ON findings (closed_at, urgency, stack, address, id, kind, subgraph);
CREATE INDEX findings_to_count ON findings (closed_at, stack, kind, severity);
DROP INDEX findings_by_stack;
CREATE INDEX transactions_by_time ON transactions (kind, at, stack);

-- Browsers that are logged in. Neither digest is of use without the cookie.
CREATE TABLE logins (
    cookie_digest TEXT PRIMARY KEY,
    -- Of the cookie together with the token, so that changing a token ends its logins.
    proof TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
