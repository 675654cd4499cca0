-- What format 2 adds, beside the columns and the table that `upgrade.py` gives to both kinds of store.

CREATE TABLE keys (
    hash text, handler text, event bigint NOT NULL, ended bigint NOT NULL, round bigint NOT NULL,
    is_free bigint NOT NULL, given text NOT NULL, agent text NOT NULL, PRIMARY KEY (hash, handler)
);
CREATE TABLE readers (event bigint REFERENCES events ON DELETE CASCADE, token text, PRIMARY KEY (event, token));
CREATE TABLE declared (name text COLLATE "C" PRIMARY KEY, value text NOT NULL);
CREATE INDEX ON events (id) WHERE awaits_resend = 1;
CREATE INDEX ON requests (about) WHERE about <> '';
CREATE INDEX ON entries (name) WHERE doubt IN ('open', 'keyed');

DROP TRIGGER answered ON requests;
CREATE TRIGGER answered AFTER UPDATE ON requests FOR EACH ROW
    WHEN (OLD.answer = '' AND NEW.answer NOT IN ('', 'expired')) EXECUTE FUNCTION on_answer();

-- Why Temporal last refused to take a signal and start its workflow.
ALTER TABLE wakes ADD COLUMN refusal text NOT NULL DEFAULT '';
