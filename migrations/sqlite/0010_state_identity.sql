-- The state that the name last led to: a keyed digest of where it is stored, a colon, and its lineage.
ALTER TABLE stacks ADD COLUMN state TEXT NOT NULL DEFAULT '';
-- Set on an alias: the name under which that state's findings, holds and locks are kept.
ALTER TABLE stacks ADD COLUMN primary_name TEXT NOT NULL DEFAULT '';
-- What its findings' IDs are derived from, where that is not the name.
ALTER TABLE stacks ADD COLUMN id_seed TEXT NOT NULL DEFAULT '';
CREATE INDEX stacks_by_state ON stacks (state);
CREATE INDEX stacks_by_primary_name ON stacks (primary_name);
