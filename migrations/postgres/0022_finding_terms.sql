-- What an open finding says, in lower case and a word to a line. driftd fills it in wherever it finds it empty.
ALTER TABLE findings ADD COLUMN terms TEXT NOT NULL DEFAULT '';
-- Its place among those of its severity, from 0 for one that exposes something. It is filled in with the terms.
ALTER TABLE findings ADD COLUMN precedence BIGINT NOT NULL DEFAULT 0;
CREATE INDEX findings_without_terms ON findings (stack) WHERE closed_at = 0 AND terms = '';

-- For the trend.
CREATE INDEX findings_by_age ON findings (closed_at, severity, first_seen, stack);

DROP INDEX findings_worst_first;
CREATE INDEX findings_worst_first ON findings (closed_at, urgency, precedence, stack, address, id, kind, subgraph);
