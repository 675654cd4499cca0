-- How a cluster changes the entries of a state. `states.py` has the table, and `cluster/states.py` says why this works.

-- For each key, the oldest change that has lost a race. Younger ones wait for it, but only until the time `until`.
CREATE UNLOGGED TABLE state_claims (id text COLLATE "C" PRIMARY KEY, began bigint NOT NULL, until bigint NOT NULL);

-- Like `apply_as`, if the entry `wanted` still has the value `seen`, or with none is still missing.
-- Gives `done`, `changed`, `behind` an older claim, or `replaced`. A commit that is not made uses up the next serial
-- too, so that a copy of it which comes late is not made either, and is not taken for one that was.
CREATE FUNCTION apply_if(
    number bigint, held bigint, serial bigint, mine text, steps json, wanted text, seen text, since bigint, patience_ms bigint
) RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    made bigint;
    is_behind boolean;
BEGIN
    SELECT commits INTO made FROM leases WHERE event = number AND fence = held AND state = 'running' FOR UPDATE;
    IF made IS NULL OR made >= serial THEN
        RETURN CASE WHEN made IS NULL THEN 'replaced' WHEN made = serial THEN 'done' ELSE 'changed' END;
    END IF;
    is_behind = EXISTS (SELECT FROM state_claims WHERE id = wanted AND began < since AND until > now_ms());
    IF NOT is_behind THEN
        IF seen IS NULL THEN
            INSERT INTO states VALUES (wanted, '', '', '', 0) ON CONFLICT DO NOTHING;  -- `steps` replace or remove it
        ELSE
            PERFORM FROM states WHERE id = wanted AND value = seen FOR UPDATE;
        END IF;
        IF FOUND THEN
            PERFORM apply_as(number, held, serial, mine, steps);
            DELETE FROM state_claims WHERE id = wanted AND (began >= since OR until <= now_ms());
            RETURN 'done';
        END IF;
        INSERT INTO state_claims AS old VALUES (wanted, since, now_ms() + patience_ms)
            ON CONFLICT (id) DO UPDATE SET began = excluded.began, until = excluded.until
            WHERE excluded.began <= old.began OR old.until <= now_ms();
    END IF;
    UPDATE leases SET commits = serial + 1, renewed = now_ms() WHERE event = number;
    RETURN CASE WHEN is_behind THEN 'behind' ELSE 'changed' END;
END $$;
