-- How a commit is made, from format 7 on.

-- Runs statements, each with its values as `$1`. A commit is then one message: a client that freezes holds no lock,
-- and no value is in the text that the server logs when a statement fails.
-- Planning a statement takes longer than running it, so a session prepares each once. A function can hand a prepared
-- statement no variable, so the values go through a setting that ends with the transaction.
CREATE OR REPLACE FUNCTION apply(steps json) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    prepared text[] = ARRAY(SELECT p.name FROM pg_prepared_statements p WHERE from_sql);
    step json;
    name text;
BEGIN
    FOR step IN SELECT json_array_elements(steps) LOOP
        name = 'step ' || hashtextextended(current_schema() || (step->>0), 0);
        IF name <> ALL (prepared) THEN
            EXECUTE format('PREPARE %I (json) AS %s', name, step->>0);
            prepared = prepared || name;
        END IF;
        PERFORM set_config('kavach.values', step->>1, true);
        EXECUTE format('EXECUTE %I (current_setting(''kavach.values'')::json)', name);
    END LOOP;
END $$;

-- An attempt's commit. One that is sent twice is made once. False if the attempt has been replaced.
CREATE OR REPLACE FUNCTION apply_as(number bigint, held bigint, serial bigint, mine text, steps json) RETURNS boolean
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE leases SET commits = serial, version = mine, renewed = now_ms()
        WHERE event = number AND fence = held AND state = 'running' AND commits < serial;
    IF FOUND THEN
        PERFORM apply(steps);
        RETURN true;
    END IF;
    RETURN EXISTS (SELECT FROM leases WHERE event = number AND fence = held AND state = 'running');
END $$;
