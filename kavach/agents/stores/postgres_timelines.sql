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
