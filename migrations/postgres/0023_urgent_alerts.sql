-- 1 for an alert that goes ahead of the others: news of high severity, and what must be said before it.
ALTER TABLE outbox ADD COLUMN urgent BIGINT NOT NULL DEFAULT 0;
CREATE INDEX outbox_by_urgency ON outbox (channel, status, urgent DESC, id);
CREATE INDEX outbox_by_hold ON outbox (channel, status, held_until);
