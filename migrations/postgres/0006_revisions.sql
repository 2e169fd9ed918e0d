-- Counts the writes to a stack's findings and baselines.
ALTER TABLE stacks ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;

-- The revision that last recorded a probe of each resource. The address '*' stands for all of them.
CREATE TABLE probes (
    stack TEXT NOT NULL,
    address TEXT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (stack, address)
);
