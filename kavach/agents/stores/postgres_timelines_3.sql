-- What format 3 of timelines adds: arguments, steps that replace earlier ones, spend by the quarter of an hour, and
-- whose timelines have been removed. `revision` rises with each change of an event or its steps.

ALTER TABLE timelines ADD COLUMN revision bigint NOT NULL DEFAULT 1, ADD COLUMN arguments text NOT NULL DEFAULT '',
    ADD COLUMN estimated bigint NOT NULL DEFAULT 0;
CREATE INDEX ON timelines (began, id);

ALTER TABLE timeline_steps ADD COLUMN key text, ADD COLUMN revision bigint NOT NULL DEFAULT 1;
CREATE UNIQUE INDEX ON timeline_steps (event, key) WHERE key IS NOT NULL;

ALTER TABLE timeline_spend RENAME COLUMN hour TO began;
ALTER TABLE timeline_spend ADD COLUMN minutes bigint NOT NULL DEFAULT 60, ADD COLUMN estimated bigint NOT NULL DEFAULT 0;

-- For each token and role, when the newest of its removed timelines began. An event with no token counts under ''.
CREATE TABLE timeline_trims (kind text, name text, began bigint NOT NULL, PRIMARY KEY (kind, name));

DROP FUNCTION add_to_timelines;

-- One batch. Batches take turns, so none waits in a circle, and each is one message, so a frozen client holds no turn.
-- Those of two attempts give the same rows in either order.
CREATE FUNCTION add_to_timelines(runs json, spent json, most_steps bigint) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET lock_timeout = '5s' AS $$
DECLARE run record; newest bigint;
BEGIN
    PERFORM take_lock('timelines');
    FOR run IN SELECT * FROM json_to_recordset(runs) AS given (
        id bigint, attempt bigint, name text, shown text, began bigint, ended bigint, state text, result text,
        steps bigint, tokens bigint, cost float8, unpriced bigint, token text, roles text[], arguments text,
        kept text[], keys text[], estimated bigint, revision bigint
    ) LOOP
        IF run.name IS NOT NULL THEN
            INSERT INTO timelines (id, name, shown, began, token, arguments, revision)
                VALUES (run.id, run.name, run.shown, run.began, run.token, run.arguments, coalesce(run.revision - 1, 0))
                ON CONFLICT DO NOTHING;
        END IF;
        UPDATE timelines SET steps = steps + run.steps, tokens = tokens + run.tokens, cost = cost + run.cost,
            unpriced = unpriced + run.unpriced, roles = ARRAY(SELECT DISTINCT unnest(roles || run.roles)),
            estimated = estimated + run.estimated, revision = revision + 1
            WHERE id = run.id RETURNING revision INTO newest;
        CONTINUE WHEN NOT FOUND;
        UPDATE timelines SET attempt = run.attempt, ended = run.ended, state = run.state, result = run.result
            WHERE id = run.id AND (attempt < run.attempt OR attempt = run.attempt AND run.ended IS NOT NULL);
        IF run.name IS NOT NULL AND run.attempt > 1 THEN
            DELETE FROM timeline_steps WHERE event = run.id AND place IN (
                SELECT place FROM timeline_steps WHERE event = run.id AND attempt < run.attempt
                ORDER BY attempt DESC, place DESC OFFSET most_steps
            );
        END IF;
        INSERT INTO timeline_steps AS old (event, attempt, revision, fields, key)
            SELECT run.id, run.attempt, newest, * FROM unnest(run.kept, run.keys)
            ON CONFLICT (event, key) WHERE key IS NOT NULL
            DO UPDATE SET fields = excluded.fields, attempt = excluded.attempt, revision = newest
            WHERE old.attempt <= excluded.attempt;
    END LOOP;
    INSERT INTO timeline_spend AS old
        SELECT began, sum(requests), sum(tokens), sum(cost), sum(unpriced), max(minutes), sum(estimated)
        FROM json_populate_recordset(NULL::timeline_spend, spent) GROUP BY began
        ON CONFLICT (began) DO UPDATE SET requests = old.requests + excluded.requests,
            tokens = old.tokens + excluded.tokens, cost = old.cost + excluded.cost,
            unpriced = old.unpriced + excluded.unpriced, estimated = old.estimated + excluded.estimated;
END $$;

-- With `sweeps`, it first ends the timelines of events that are over: they were dropped, or their last batch was lost.
-- If that batch is only late, it still says how the event ended.
CREATE OR REPLACE FUNCTION trim_timelines(history bigint, spend_ms bigint, sweeps boolean) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET lock_timeout = '5s' AS $$
BEGIN
    PERFORM take_lock('timelines');
    IF history = 0 THEN
        DELETE FROM timelines;
        DELETE FROM timeline_spend;
        DELETE FROM timeline_trims;
    ELSIF sweeps THEN
        UPDATE timelines t SET ended = now_ms(), state = 'ended', revision = revision + 1
            WHERE ended IS NULL AND NOT EXISTS (SELECT FROM leases l WHERE l.event = t.id AND l.state <> 'ended');
    END IF;
    WITH gone AS (
        DELETE FROM timelines WHERE id = ANY (ARRAY(
            SELECT id FROM timelines WHERE ended IS NOT NULL ORDER BY ended DESC, id DESC OFFSET history
        )) RETURNING token, roles, began
    )
    INSERT INTO timeline_trims AS old
        SELECT 'token', token, max(began) FROM gone GROUP BY token
        UNION ALL SELECT 'role', role, max(began) FROM gone, unnest(roles) AS role GROUP BY role
        ON CONFLICT (kind, name) DO UPDATE SET began = greatest(old.began, excluded.began);
    DELETE FROM timeline_spend WHERE began < (SELECT max(began) FROM timeline_spend) - spend_ms;
END $$;
