-- What an open finding is searched by, in lower case and one to a line. Its next scan fills them in.
-- Its object's ID, ARN, account and region.
ALTER TABLE findings ADD COLUMN cloud TEXT NOT NULL DEFAULT '';
-- The people and roles that may have made it.
ALTER TABLE findings ADD COLUMN changed_by TEXT NOT NULL DEFAULT '';
