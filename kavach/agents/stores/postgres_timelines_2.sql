-- What format 2 adds to timelines: the token that sent each event, and the roles that it asked.

ALTER TABLE timelines ADD COLUMN token text NOT NULL DEFAULT '', ADD COLUMN roles text[] NOT NULL DEFAULT '{}';

-- One batch. Batches take turns, so none waits in a circle, and each is one message, so a frozen client holds no turn.
-- Those of two attempts give the same rows in either order.
CREATE OR REPLACE FUNCTION add_to_timelines(runs json, hours json, most_steps bigint) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET lock_timeout = '5s' AS $$
DECLARE run record;
BEGIN
    PERFORM take_lock('timelines');
    FOR run IN SELECT * FROM json_to_recordset(runs) AS given (
        id bigint, attempt bigint, name text, shown text, began bigint, ended bigint, state text, result text,
        steps bigint, tokens bigint, cost float8, unpriced bigint, kept text[], token text, roles text[]
    ) LOOP
        IF run.name IS NOT NULL THEN
            INSERT INTO timelines (id, name, shown, began, token)
                VALUES (run.id, run.name, run.shown, run.began, coalesce(run.token, '')) ON CONFLICT DO NOTHING;
        END IF;
        UPDATE timelines SET steps = steps + run.steps, tokens = tokens + run.tokens, cost = cost + run.cost,
            unpriced = unpriced + run.unpriced, roles = ARRAY(SELECT DISTINCT unnest(roles || run.roles))
            WHERE id = run.id;
        CONTINUE WHEN NOT FOUND;
        UPDATE timelines SET attempt = run.attempt, ended = run.ended, state = run.state, result = run.result
            WHERE id = run.id AND (attempt < run.attempt OR attempt = run.attempt AND run.ended IS NOT NULL);
        IF run.name IS NOT NULL AND run.attempt > 1 THEN
            DELETE FROM timeline_steps WHERE event = run.id AND place IN (
                SELECT place FROM timeline_steps WHERE event = run.id AND attempt < run.attempt
                ORDER BY attempt DESC, place DESC OFFSET most_steps
            );
        END IF;
        INSERT INTO timeline_steps (event, attempt, fields) SELECT run.id, run.attempt, unnest(run.kept);
    END LOOP;
    INSERT INTO timeline_spend AS old
        SELECT hour, sum(requests), sum(tokens), sum(cost), sum(unpriced)
        FROM json_populate_recordset(NULL::timeline_spend, hours) GROUP BY hour
        ON CONFLICT (hour) DO UPDATE SET requests = old.requests + excluded.requests,
            tokens = old.tokens + excluded.tokens, cost = old.cost + excluded.cost,
            unpriced = old.unpriced + excluded.unpriced;
END $$;
