-- Edits of messages that were posted. They are made in the order of their ids, while no alert can be sent.
CREATE TABLE alert_edits (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    channel TEXT NOT NULL,
    edit TEXT NOT NULL,
    -- Also fences off a sender whose claim has run out.
    attempts BIGINT NOT NULL DEFAULT 0,
    queued_at BIGINT NOT NULL,
    -- A sender's claim, a wait after a failure, or the pause that the service's rate needs.
    held_until BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX alert_edits_by_channel ON alert_edits (channel, id);
