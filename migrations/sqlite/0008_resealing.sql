-- Earlier releases stored some secrets in the clear. driftd takes them out when it finds this setting.
INSERT INTO settings SELECT 'to_reseal', '' WHERE EXISTS (SELECT 1 FROM stacks);
DELETE FROM memos WHERE name IN ('code plan', 'corrections');

-- An entry's detail may be rewritten for that, by the transaction that holds this setting. Nothing else may.
DROP TRIGGER transactions_are_not_updated;
CREATE TRIGGER transactions_are_not_updated BEFORE UPDATE ON transactions
WHEN NOT EXISTS (SELECT 1 FROM settings WHERE name = 'resealing')
    OR (NEW.id, NEW.stack, NEW.at, NEW.actor, NEW.kind, NEW.subject)
        <> (OLD.id, OLD.stack, OLD.at, OLD.actor, OLD.kind, OLD.subject)
BEGIN SELECT RAISE(ABORT, 'the transactions log is append-only'); END;
