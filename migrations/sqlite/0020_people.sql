-- For a login by single sign-on, JSON: the person's name, groups and verified address. Grants are looked up anew.
ALTER TABLE logins ADD COLUMN person TEXT NOT NULL DEFAULT '';

-- Who has each name in the log. A name never passes to somebody else.
CREATE TABLE people (
    name TEXT PRIMARY KEY,
    -- A digest of the issuer and the subject.
    identity_digest TEXT NOT NULL
);

-- Where a browser that is away at the provider wants to go afterwards.
CREATE TABLE login_returns (
    attempt_digest TEXT PRIMARY KEY,
    path TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
