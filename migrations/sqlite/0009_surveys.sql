-- What one state says that bears on others. A stack has a row here once its state has been read.
CREATE TABLE surveys (
    stack TEXT PRIMARY KEY,
    -- JSON: keyed digests of the tags and labels that its resources select on, as the state has them.
    selectors TEXT NOT NULL,
    -- The same for those that have drifted, as they really are.
    selected_by_hand TEXT NOT NULL DEFAULT '[]'
);

-- Where each managed resource's object is. What is not known is empty.
CREATE TABLE locations (
    stack TEXT NOT NULL,
    address TEXT NOT NULL,
    resource_type TEXT NOT NULL,
    provider TEXT NOT NULL,
    account TEXT NOT NULL,
    region TEXT NOT NULL,
    cloud_id TEXT NOT NULL,
    -- Of `cloud_id`, which can be longer than an index takes.
    id_digest TEXT NOT NULL,
    -- A keyed digest of what decides which account the provider reaches.
    configuration TEXT NOT NULL,
    PRIMARY KEY (stack, address)
);
CREATE INDEX locations_by_id ON locations (id_digest);
CREATE INDEX locations_by_type ON locations (resource_type);
CREATE INDEX locations_by_account ON locations (provider, account, region);

DROP INDEX baselines_by_type;
