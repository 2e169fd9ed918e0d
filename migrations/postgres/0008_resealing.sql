-- Earlier releases stored some secrets in the clear. driftd takes them out when it finds this setting.
INSERT INTO settings SELECT 'to_reseal', '' WHERE EXISTS (SELECT 1 FROM stacks);
DELETE FROM memos WHERE name IN ('code plan', 'corrections');

-- An entry's detail may be rewritten for that, by the transaction that holds this setting. Nothing else may.
CREATE FUNCTION is_resealing() RETURNS BOOLEAN LANGUAGE sql STABLE AS
$$ SELECT EXISTS (SELECT 1 FROM settings WHERE name = 'resealing') $$;
DROP TRIGGER transactions_are_append_only ON transactions;
CREATE TRIGGER transactions_are_append_only
BEFORE UPDATE OF id, stack, at, actor, kind, subject OR TRUNCATE ON transactions
FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewriting();
CREATE TRIGGER transactions_are_only_resealed BEFORE UPDATE OF detail ON transactions
FOR EACH STATEMENT WHEN (NOT is_resealing()) EXECUTE FUNCTION refuse_rewriting();
