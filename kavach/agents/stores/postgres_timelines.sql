-- Timelines, for `kavach ui`. No key ties them to the store's tables, so writing them locks nothing that an event needs.

-- `attempt` is the latest that has been heard of, and the end is that attempt's.
CREATE TABLE timelines (
    id bigint PRIMARY KEY, name text NOT NULL, shown text NOT NULL, began bigint NOT NULL,
    attempt bigint NOT NULL DEFAULT 0, ended bigint, state text NOT NULL DEFAULT 'running', result text NOT NULL DEFAULT '',
    steps bigint NOT NULL DEFAULT 0, tokens bigint NOT NULL DEFAULT 0, cost float8 NOT NULL DEFAULT 0,
    unpriced bigint NOT NULL DEFAULT 0
);
CREATE INDEX ON timelines (ended, id);

CREATE TABLE timeline_steps (
    event bigint REFERENCES timelines ON DELETE CASCADE, attempt bigint, place bigint GENERATED ALWAYS AS IDENTITY,
    fields text NOT NULL, PRIMARY KEY (event, attempt, place)
);

CREATE TABLE timeline_spend (
    hour bigint PRIMARY KEY, requests bigint NOT NULL, tokens bigint NOT NULL, cost float8 NOT NULL,
    unpriced bigint NOT NULL
);

-- One batch. Batches take turns, so none waits in a circle, and each is one message, so a frozen client holds no turn.
-- Those of two attempts give the same rows in either order.
CREATE FUNCTION add_to_timelines(runs json, hours json, most_steps bigint) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET lock_timeout = '5s' AS $$
DECLARE run record;
BEGIN
    PERFORM take_lock('timelines');
    FOR run IN SELECT * FROM json_to_recordset(runs) AS given (
        id bigint, attempt bigint, name text, shown text, began bigint, ended bigint, state text, result text,
        steps bigint, tokens bigint, cost float8, unpriced bigint, kept text[]
    ) LOOP
        IF run.name IS NOT NULL THEN
            INSERT INTO timelines (id, name, shown, began) VALUES (run.id, run.name, run.shown, run.began)
                ON CONFLICT DO NOTHING;
        END IF;
        UPDATE timelines SET steps = steps + run.steps, tokens = tokens + run.tokens, cost = cost + run.cost,
            unpriced = unpriced + run.unpriced WHERE id = run.id;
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

-- With `sweeps`, it first ends the timelines of events that are over: they were dropped, or their last batch was lost.
-- If that batch is only late, it still says how the event ended.
CREATE FUNCTION trim_timelines(history bigint, spend_ms bigint, sweeps boolean) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET lock_timeout = '5s' AS $$
BEGIN
    PERFORM take_lock('timelines');
    IF history = 0 THEN
        DELETE FROM timelines;
        DELETE FROM timeline_spend;
    ELSIF sweeps THEN
        UPDATE timelines t SET ended = now_ms(), state = 'ended'
            WHERE ended IS NULL AND NOT EXISTS (SELECT FROM leases l WHERE l.event = t.id AND l.state <> 'ended');
    END IF;
    DELETE FROM timelines WHERE id = ANY (ARRAY(
        SELECT id FROM timelines WHERE ended IS NOT NULL ORDER BY ended DESC, id DESC OFFSET history
    ));
    DELETE FROM timeline_spend WHERE hour < (SELECT max(hour) FROM timeline_spend) - spend_ms;
END $$;
