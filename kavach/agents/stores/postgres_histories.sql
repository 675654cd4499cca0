-- How a cluster keeps the histories that rules read. `past_calls.py` has the table.

-- The transaction that last wrote each row, by which a worker reads only what is new to it.
ALTER TABLE past_calls ADD COLUMN written xid8 NOT NULL DEFAULT pg_current_xact_id();

CREATE FUNCTION on_past_call() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.written = pg_current_xact_id();
    RETURN NEW;
END $$;
CREATE TRIGGER changed BEFORE UPDATE ON past_calls FOR EACH ROW EXECUTE FUNCTION on_past_call();
