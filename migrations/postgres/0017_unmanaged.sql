-- One list: the objects of one type in one place, and what its last attempt came to.
CREATE TABLE unmanaged_lists (
    list TEXT PRIMARY KEY,
    provider TEXT NOT NULL,
    account TEXT NOT NULL,
    region TEXT NOT NULL,
    resource_type TEXT NOT NULL,
    -- For a list of the children of managed objects: the stack that has those.
    children_of TEXT NOT NULL,
    managed BIGINT NOT NULL DEFAULT 0,
    unmanaged BIGINT NOT NULL DEFAULT 0,
    hidden BIGINT NOT NULL DEFAULT 0,
    unchecked TEXT NOT NULL DEFAULT '',
    listed_at BIGINT NOT NULL,
    -- When its last complete listing began. Until there is one, nothing in it is new.
    complete_at BIGINT NOT NULL DEFAULT 0
);

-- Every object that a list gave. Of a managed one only the ID is kept, so that it is not new if it leaves its state.
CREATE TABLE listed_objects (
    id TEXT PRIMARY KEY,
    list TEXT NOT NULL,
    -- `managed`, `unmanaged`, `hidden`, or `child` for one that a list of children has too.
    standing TEXT NOT NULL,
    seen_at BIGINT NOT NULL,
    first_seen BIGINT NOT NULL,
    -- When the last complete list that lacked it began.
    absent_at BIGINT NOT NULL,
    is_new BIGINT NOT NULL,
    -- From 0 for high to 2 for low, and 3 for no severity.
    urgency BIGINT NOT NULL,
    resource_type TEXT NOT NULL,
    stack TEXT NOT NULL,
    -- What it is searched by, in lower case and one to a line.
    terms TEXT NOT NULL,
    -- JSON, masked.
    object TEXT NOT NULL
);
CREATE INDEX listed_objects_by_list ON listed_objects (list, standing, seen_at);
CREATE INDEX listed_objects_in_order ON listed_objects (standing, (1 - is_new), urgency, resource_type, id);

-- Its one row is locked by whoever writes the two tables above.
CREATE TABLE unmanaged_runs (
    -- When the last run that the schedule asked for ended, and how many of those in a row have failed.
    scheduled_at BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    -- JSON, or empty before the first run.
    last_run TEXT NOT NULL
);
INSERT INTO unmanaged_runs VALUES (0, 0, '');
