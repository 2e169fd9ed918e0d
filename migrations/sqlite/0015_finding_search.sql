-- What an open finding is searched by, in lower case and one to a line. Its next scan fills them in.
-- Its object's ID, ARN, account and region.
ALTER TABLE findings ADD COLUMN cloud TEXT NOT NULL DEFAULT '';
-- The people and roles that may have made it.
ALTER TABLE findings ADD COLUMN changed_by TEXT NOT NULL DEFAULT '';

-- A search is still answered from the index alone.
DROP INDEX findings_worst_first;
CREATE INDEX findings_worst_first ON findings (closed_at, urgency, stack, address, id, kind, subgraph, cloud, changed_by);
