-- The children that a managed object had when they were last listed, but for its open additions.
-- An object and kind without a row have never been listed to the end.
CREATE TABLE known_children (
    stack TEXT NOT NULL,
    -- A fingerprint of the object, so that the row outlasts a move to another address.
    parent TEXT NOT NULL,
    kind TEXT NOT NULL,
    -- Fingerprints, with spaces between them.
    children TEXT NOT NULL,
    PRIMARY KEY (stack, parent, kind)
);
