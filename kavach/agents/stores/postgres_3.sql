-- What format 3 adds, beside what `upgrade.py` gives to both kinds of store.

CREATE TABLE subjects (event bigint PRIMARY KEY, at bigint NOT NULL, hashes text NOT NULL);
CREATE INDEX ON leases (event) WHERE why = 'paused';
