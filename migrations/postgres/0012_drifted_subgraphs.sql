-- Which subgraphs have open drift is answered from an index alone, and in order.
CREATE INDEX findings_by_subgraph ON findings (closed_at, stack, subgraph, kind);
