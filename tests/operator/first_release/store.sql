SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
CREATE SCHEMA kavach_desk_desk_a7ffdfc7536b;
COMMENT ON SCHEMA kavach_desk_desk_a7ffdfc7536b IS 'desk/Desk';
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.add_to_timelines(runs json, hours json, most_steps bigint) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    SET lock_timeout TO '5s'
    AS $$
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
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.apply(steps json) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    AS $$
DECLARE step json;
BEGIN
    FOR step IN SELECT json_array_elements(steps) LOOP
        EXECUTE step->>0 USING step->1;
    END LOOP;
END $$;
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.apply_as(number bigint, held bigint, serial bigint, mine text, steps json) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    AS $$
DECLARE made bigint;
BEGIN
    SELECT commits INTO made FROM leases WHERE event = number AND fence = held AND state = 'running' FOR UPDATE;
    IF made < serial THEN
        UPDATE leases SET commits = serial, version = mine, renewed = now_ms() WHERE event = number;
        PERFORM apply(steps);
    END IF;
    RETURN made IS NOT NULL;
END $$;
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.claim(number bigint, mine text, patience_ms bigint, may_replace boolean, OUT fence bigint, OUT wait bigint, OUT version text, OUT streams boolean, OUT trace text, OUT parked boolean, OUT identity text) RETURNS record
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    AS $$
DECLARE lease leases;
BEGIN
    SELECT * INTO lease FROM leases WHERE event = number FOR UPDATE;
    IF NOT FOUND OR lease.state IN ('ended', 'stopped') THEN
        RETURN;
    ELSIF lease.state = 'running' AND time_left(lease.renewed, lease.patience) > 0 THEN
        wait = least(time_left(lease.renewed, lease.patience), 1000);
    ELSIF lease.state = 'running' AND NOT may_replace THEN
        wait = 1000;
    ELSIF lease.version <> mine AND EXISTS (
        SELECT FROM versions v WHERE v.version = lease.version AND time_left(v.renewed, v.patience) > 0
    ) THEN
        version = lease.version;
    ELSE
        fence = lease.fence + 1;
        UPDATE leases SET fence = claim.fence, commits = 0, state = 'running', renewed = now_ms(), patience = patience_ms,
            parked = false, due = now_ms() WHERE event = number;
        DELETE FROM wakes WHERE event = number;
        PERFORM cut_off(number);
        SELECT lease.version, lease.streams, lease.trace, lease.parked, value
            INTO version, streams, trace, parked, identity FROM settings WHERE name = 'identity';
    END IF;
END $$;
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.audit (
    id bigint NOT NULL,
    fields text NOT NULL,
    place bigint NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.holds (
    id bigint NOT NULL,
    event bigint NOT NULL,
    total text NOT NULL,
    key text NOT NULL,
    most text NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.unlogged (
    id bigint NOT NULL,
    start bigint NOT NULL,
    fields text NOT NULL
);
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.cut_off(number bigint) RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 DELETE FROM kavach_desk_desk_a7ffdfc7536b.holds
   WHERE (holds.event = cut_off.number);
 WITH open AS (
          DELETE FROM kavach_desk_desk_a7ffdfc7536b.unlogged
           WHERE (unlogged.start = cut_off.number)
           RETURNING unlogged.id,
             unlogged.fields
         )
  INSERT INTO kavach_desk_desk_a7ffdfc7536b.audit (id, fields)  SELECT open.id,
             open.fields
            FROM open
           ORDER BY open.id;
END;
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.finish(number bigint, held bigint, how text, words text, rested boolean, wait_ms bigint) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    AS $$
BEGIN
    UPDATE leases SET state = how, why = words, parked = rested, due = now_ms() + wait_ms
        WHERE event = number AND fence = held AND state = 'running';
    IF FOUND THEN
        PERFORM cut_off(number);
        IF how IN ('ended', 'stopped') THEN
            PERFORM let_go(number);
        END IF;
    END IF;
END $$;
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.hashed(words text) RETURNS bytea
    LANGUAGE sql IMMUTABLE
    RETURN sha256(decode(replace(words, '\'::text, '\\'::text), 'escape'::text));
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.let_go(number bigint) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    AS $_$
DECLARE other waiters;
BEGIN
    DELETE FROM holders WHERE event = number;
    FOR other IN DELETE FROM waiters WHERE event = number RETURNING * LOOP
        IF to_regnamespace(other.store) IS NOT NULL THEN
            EXECUTE format('SELECT %I.wake($1)', other.store) USING other.waiter;
        END IF;
    END LOOP;
END $_$;
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.now_ms() RETURNS bigint
    LANGUAGE sql
    RETURN floor((EXTRACT(epoch FROM clock_timestamp()) * (1000)::numeric));
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_answer() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    AS $$
BEGIN
    PERFORM wake(NEW.event);
    RETURN NULL;
END $$;
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_drop() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    AS $$
BEGIN
    PERFORM cut_off(OLD.event), let_go(OLD.event);
    INSERT INTO wakes (event, workflow) VALUES (OLD.event, OLD.workflow);  -- which then ends
    RETURN NULL;
END $$;
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_holder() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        PERFORM take_lock('turn ' || NEW.conversation);
        NEW.place = nextval('places');
    ELSE
        PERFORM take_lock('turn ' || OLD.conversation);
        PERFORM wake((SELECT event FROM holders WHERE conversation = OLD.conversation ORDER BY place LIMIT 1));
    END IF;
    RETURN NEW;
END $$;
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.take_lock(name text) RETURNS void
    LANGUAGE sql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    RETURN pg_advisory_xact_lock(hashtextextended(((("current_schema"())::text || ' '::text) || name), (0)::bigint));
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.time_left(renewed bigint, patience bigint) RETURNS bigint
    LANGUAGE sql
    RETURN ((GREATEST(renewed, ((EXTRACT(epoch FROM pg_postmaster_start_time()) * (1000)::numeric))::bigint) + patience) - kavach_desk_desk_a7ffdfc7536b.now_ms());
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.trim_timelines(history bigint, spend_ms bigint, sweeps boolean) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    SET lock_timeout TO '5s'
    AS $$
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
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.leases (
    event bigint NOT NULL,
    workflow text NOT NULL,
    state text NOT NULL,
    version text NOT NULL,
    sender bigint,
    streams boolean DEFAULT false NOT NULL,
    trace text DEFAULT ''::text NOT NULL,
    fence bigint DEFAULT 0 NOT NULL,
    commits bigint DEFAULT 0 NOT NULL,
    renewed bigint DEFAULT 0 NOT NULL,
    patience bigint DEFAULT 0 NOT NULL,
    why text DEFAULT ''::text NOT NULL,
    parked boolean DEFAULT false NOT NULL,
    due bigint DEFAULT kavach_desk_desk_a7ffdfc7536b.now_ms() NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.wakes (
    id bigint NOT NULL,
    event bigint NOT NULL,
    workflow text NOT NULL,
    tried bigint DEFAULT 0 NOT NULL
);
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.wake(number bigint) RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 INSERT INTO kavach_desk_desk_a7ffdfc7536b.wakes (event, workflow)  SELECT leases.event,
             leases.workflow
            FROM kavach_desk_desk_a7ffdfc7536b.leases
           WHERE (leases.event = wake.number);
END;
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.weigh(name text, by text, span bigint, OUT moment bigint, OUT counted numeric, OUT answered bigint, OUT under_way bigint, OUT held numeric) RETURNS record
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    AS $$
DECLARE
    mine bytea = hashed(name) || hashed(by);
    size bigint;
BEGIN
    PERFORM take_lock('total ' || encode(mine, 'hex'));
    moment = now_ms();
    DELETE FROM charges WHERE id IN (
        SELECT id FROM charges WHERE event = 0 AND bucket = mine AND at <= moment - span FOR UPDATE SKIP LOCKED
    );
    WITH open AS (
        SELECT h.id, h.most::numeric FROM holds h JOIN leases l USING (event)
        WHERE h.total = name AND h.key = by AND time_left(l.renewed, l.patience) > 0
    )
    SELECT count(*), coalesce(sum(value), 0), coalesce(sum(calls), 0),
        (SELECT count(*) FROM open), (SELECT coalesce(sum(most), 0) FROM open)
        INTO size, counted, answered, under_way, held
        FROM charges WHERE event = 0 AND bucket = mine AND at > moment - span AND id NOT IN (SELECT id FROM open);
    IF size > 2000 THEN
        WITH old AS (
            DELETE FROM charges WHERE event = 0 AND bucket = mine AND id NOT IN (SELECT id FROM holds)
            RETURNING at, value, calls
        )
        INSERT INTO charges (id, event, total, key, at, amount, calls)
            SELECT -nextval('places'), 0, name, by, max(at), sum(value)::text, sum(calls) FROM old
            GROUP BY at / (span / 1000);
    END IF;
END $$;
ALTER TABLE kavach_desk_desk_a7ffdfc7536b.audit ALTER COLUMN place ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME kavach_desk_desk_a7ffdfc7536b.audit_place_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.charges (
    id bigint NOT NULL,
    event bigint NOT NULL,
    total text NOT NULL,
    key text NOT NULL,
    at bigint NOT NULL,
    amount text NOT NULL,
    calls bigint NOT NULL,
    value numeric GENERATED ALWAYS AS ((amount)::numeric) STORED,
    bucket bytea GENERATED ALWAYS AS ((kavach_desk_desk_a7ffdfc7536b.hashed(total) || kavach_desk_desk_a7ffdfc7536b.hashed(key))) STORED
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.dropped (
    workflow text NOT NULL,
    event bigint NOT NULL,
    at bigint NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.entries (
    event bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    digest text NOT NULL,
    exact text NOT NULL,
    shown text NOT NULL,
    number bigint NOT NULL,
    state text NOT NULL,
    at bigint NOT NULL,
    attempts bigint NOT NULL,
    requests bigint NOT NULL,
    doubt text NOT NULL,
    turn bigint,
    outcome text
);
CREATE SEQUENCE kavach_desk_desk_a7ffdfc7536b.event_numbers
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.events (
    id bigint NOT NULL,
    handler text NOT NULL,
    arguments text NOT NULL,
    parameters text NOT NULL,
    shown text NOT NULL,
    digest text NOT NULL,
    began bigint NOT NULL,
    once text,
    state text NOT NULL,
    strikes bigint NOT NULL,
    note text NOT NULL,
    ended bigint,
    result text,
    ended_by text NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.holders (
    token text NOT NULL COLLATE pg_catalog."C",
    conversation text NOT NULL,
    event bigint NOT NULL,
    place bigint
);
CREATE SEQUENCE kavach_desk_desk_a7ffdfc7536b.places
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE UNLOGGED TABLE kavach_desk_desk_a7ffdfc7536b.news (
    id bigint NOT NULL,
    event bigint NOT NULL,
    pieces text NOT NULL,
    place bigint DEFAULT nextval('kavach_desk_desk_a7ffdfc7536b.places'::regclass) NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.notes (
    name text NOT NULL COLLATE pg_catalog."C",
    text text NOT NULL
);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.notes REPLICA IDENTITY FULL;
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.requests (
    id text NOT NULL COLLATE pg_catalog."C",
    event bigint NOT NULL,
    key text NOT NULL,
    purpose text NOT NULL,
    agent text NOT NULL,
    call text NOT NULL,
    role text NOT NULL,
    why text NOT NULL,
    asked bigint NOT NULL,
    until bigint NOT NULL,
    answer text NOT NULL,
    who text NOT NULL,
    reason text NOT NULL
);
CREATE SEQUENCE kavach_desk_desk_a7ffdfc7536b.runs
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.said (
    conversation text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    message text NOT NULL
);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.said REPLICA IDENTITY FULL;
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.settings (
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.store (
    format integer NOT NULL,
    key text NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.timeline_spend (
    hour bigint NOT NULL,
    requests bigint NOT NULL,
    tokens bigint NOT NULL,
    cost double precision NOT NULL,
    unpriced bigint NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.timeline_steps (
    event bigint NOT NULL,
    attempt bigint NOT NULL,
    place bigint NOT NULL,
    fields text NOT NULL
);
ALTER TABLE kavach_desk_desk_a7ffdfc7536b.timeline_steps ALTER COLUMN place ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME kavach_desk_desk_a7ffdfc7536b.timeline_steps_place_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.timelines (
    id bigint NOT NULL,
    name text NOT NULL,
    shown text NOT NULL,
    began bigint NOT NULL,
    attempt bigint DEFAULT 0 NOT NULL,
    ended bigint,
    state text DEFAULT 'running'::text NOT NULL,
    result text DEFAULT ''::text NOT NULL,
    steps bigint DEFAULT 0 NOT NULL,
    tokens bigint DEFAULT 0 NOT NULL,
    cost double precision DEFAULT 0 NOT NULL,
    unpriced bigint DEFAULT 0 NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.versions (
    run bigint NOT NULL,
    version text NOT NULL,
    renewed bigint NOT NULL,
    patience bigint NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.waiters (
    event bigint NOT NULL,
    store text NOT NULL,
    waiter bigint NOT NULL
);
ALTER TABLE kavach_desk_desk_a7ffdfc7536b.wakes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME kavach_desk_desk_a7ffdfc7536b.wakes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.audit OVERRIDING SYSTEM VALUE VALUES (68719476737, '{"time": "2027-01-01T03:13:18.804Z", "agent": "Desk", "request": "Desk-1-1", "call": "Bank.pay", "shown": "Bank.pay(id: \"done\")", "verdict": "allowed", "result": "\"r-done\""}', 1);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.audit OVERRIDING SYSTEM VALUE VALUES (68719476739, '{"time": "2027-01-01T03:13:19.015Z", "agent": "Desk", "request": "Desk-2-1", "call": "Bank.pay", "shown": "Bank.pay(id: \"lost\")", "verdict": "allowed", "result": "failed: Unknown"}', 2);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.audit OVERRIDING SYSTEM VALUE VALUES (68719476740, '{"time": "2027-01-01T03:13:19.560Z", "agent": "Desk", "request": "Desk-3-1", "call": "Bank.bonus", "shown": "Bank.bonus(id: \"denied\")", "verdict": "refused: not approved by finance (id != \"\"): fraud (answered by kim)", "result": "not run"}', 3);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.audit OVERRIDING SYSTEM VALUE VALUES (68719476742, '{"time": "2027-01-01T03:13:20.849Z", "agent": "Desk", "request": "Desk-5-1", "call": "Bank.pay", "shown": "Bank.pay(id: \"first\")", "verdict": "allowed", "result": "failed: Unknown"}', 4);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.audit OVERRIDING SYSTEM VALUE VALUES (68719476744, '{"time": "2027-01-01T03:13:21.964Z", "agent": "Desk", "request": "Desk-6-1", "call": "Bank.pay", "shown": "Bank.pay(id: \"cut\")", "verdict": "allowed", "result": "cut off: it may have happened"}', 5);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.charges VALUES (68719476736, 0, 'Bank.pay count per week', '', 1798773198798, '1', 1, DEFAULT, DEFAULT);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.charges VALUES (68719476738, 0, 'Bank.pay count per week', '', 1798773199012, '1', 1, DEFAULT, DEFAULT);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.charges VALUES (68719476741, 0, 'Bank.pay count per week', '', 1798773200845, '1', 1, DEFAULT, DEFAULT);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.charges VALUES (68719476743, 0, 'Bank.pay count per week', '', 1798773201964, '1', 1, DEFAULT, DEFAULT);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (2, '/call1', 'Bank.pay', '11dcf35795e22e198d4e07fb1b1a479e', '11dcf35795e22e198d4e07fb1b1a479e', 'Bank.pay(id: "lost")', 1, 'ended', 1798773199012, 1, 0, 'open', 1, '{"message":"Unknown","context":[],"type":"main.BankError","error":"Unknown"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (3, '/call1', 'Bank.bonus', 'c9e47618d360aa4002f3607e74953be5', 'c9e47618d360aa4002f3607e74953be5', 'Bank.bonus(id: "denied")', 1, 'ended', 0, 0, 1, '', 1, '{"message":"Denied(reason: \"not approved by finance (id != \\\"\\\"): fraud\")","context":[],"type":"main.BankError","error":{"Denied":{"reason":"not approved by finance (id != \"\"): fraud"}}}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (4, '/call1', 'Bank.bonus', '1dddc4057d51b8b5e9f0e821b6106b5a', '1dddc4057d51b8b5e9f0e821b6106b5a', 'Bank.bonus(id: "waits")', 1, 'new', 0, 0, 1, '', NULL, NULL);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (5, '/call1', 'Bank.pay', '948f3910e384b0d576f3205123a09823', '948f3910e384b0d576f3205123a09823', 'Bank.pay(id: "first")', 1, 'ended', 1798773200845, 1, 0, 'open', 1, '{"message":"Unknown","context":[],"type":"main.BankError","error":"Unknown"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (5, '/call2', 'Bank.pay', '7492cf122a22ece3e7691b4a185f6dc1', '7492cf122a22ece3e7691b4a185f6dc1', 'Bank.pay(id: "second")', 2, 'new', 0, 0, 1, '', NULL, NULL);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (6, '/call1', 'Bank.pay', '191f6ea097b3ea87d139127849fb8ed4', '191f6ea097b3ea87d139127849fb8ed4', 'Bank.pay(id: "cut")', 1, 'started', 1798773201964, 1, 1, 'open', NULL, NULL);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (7, '/call1', 'Bank.mark', 'd5c110e245583cb5750eba2513b03223', 'd5c110e245583cb5750eba2513b03223', 'Bank.mark(id: "marked")', 1, 'started', 1798773206195, 1, 0, '', NULL, NULL);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (1, 'job', '{}', '{}', 'Desk.job(id: "done")', 'f9b529e3ed7e68f85d9f94e4c70c6627', 1798773198621, '"done"', 'done', 1, '', 1798773198805, '{"ok":"r-done"}', '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (2, 'job', '{"id":"lost"}', '{}', 'Desk.job(id: "lost")', 'e41276ba1331cb9d1df83c705a40fd22', 1798773198860, '"lost"', 'failed', 0, '', 1798773199016, '{"message":"Unknown","context":[],"type":"main.BankError","error":"Unknown"}', '/call1');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (3, 'job', '{"id":"denied"}', '{}', 'Desk.job(id: "denied")', 'f9c1186920bd8bf8fafaa1f791974510', 1798773199226, '"denied"', 'failed', 0, '', 1798773199560, '{"message":"Denied(reason: \"not approved by finance (id != \\\"\\\"): fraud\")","context":[],"type":"main.BankError","error":{"Denied":{"reason":"not approved by finance (id != \"\"): fraud"}}}', '/call1');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (4, 'job', '{"id":"waits"}', '{}', 'Desk.job(id: "waits")', '15a229d3c04af43dd29f0d766d981007', 1798773199680, '"waits"', 'unfinished', 0, '', NULL, NULL, '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (5, 'job', '{"id":"later"}', '{}', 'Desk.job(id: "later")', 'b7b1b60e5886139cc2ad2512190a0d0d', 1798773200807, '"later"', 'unfinished', 0, '', NULL, NULL, '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (6, 'job', '{"id":"cut"}', '{}', 'Desk.job(id: "cut")', 'dea8e87d8d2f4c40738fb59ca49a27a7', 1798773201924, '"cut"', 'unfinished', 0, '', NULL, NULL, '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (7, 'job', '{"id":"marked"}', '{}', 'Desk.job(id: "marked")', 'afab3173fef5db2cba674592fadb141e', 1798773206155, '"marked"', 'unfinished', 1, '', NULL, NULL, '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (6, 'kavach-9de27a557cc369dcca19dbb685ee54a0ebbad111', 'waiting', 'bb1027057398', NULL, false, '', 2, 3, 1798773206121, 3000, '', true, 1799378006113);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (1, 'kavach-20cc2de4cf4be4d792df3a18e254b1189efb2155', 'ended', 'bb1027057398', NULL, false, '', 1, 3, 1798773198809, 3000, '', false, 1798773198816);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (7, 'kavach-a2f56156f773b573ea8d7b4bbe6643a22fb66a2e', 'running', 'bb1027057398', NULL, false, '', 1, 2, 1798773206813, 3000, '', false, 1798773206190);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (2, 'kavach-8368fe3423782a459040c971c6fe5ab76f1d3874', 'ended', 'bb1027057398', NULL, false, '', 1, 3, 1798773199018, 3000, '', false, 1798773199022);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (3, 'kavach-72046e59efeb6bfe424df5441b623c922bebcbb3', 'ended', 'bb1027057398', NULL, false, '', 2, 2, 1798773199563, 3000, '', false, 1798773199564);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (4, 'kavach-9b6f29fe5e9d18c695aa9474056349904128a42e', 'waiting', 'bb1027057398', NULL, false, '', 1, 3, 1798773199735, 3000, '', true, 1799377999734);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (5, 'kavach-6b0a1ef9f40469f78b70b24e4fa9afdfd5aa9f0a', 'waiting', 'bb1027057398', NULL, false, '', 1, 5, 1798773200859, 3000, '', true, 1799378000858);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.requests VALUES ('Desk-4-1', 4, '/call1', 'finance id != ""', 'Desk', 'Bank.bonus(id: "waits")', 'finance', 'id != ""', 1798773199729, 1799377999729, '', '', '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.requests VALUES ('Desk-5-2', 5, '/call2', 'after /call1 1', 'Desk', 'Bank.pay(id: "second")', 'operator', 'an earlier call may have happened: Bank.pay(id: "first")', 1798773200854, 1799378000854, '', '', '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.requests VALUES ('Desk-6-1', 6, '/call1', 'again 1', 'Desk', 'Bank.pay(id: "cut")', 'operator', 'it was cut off, and may have happened', 1798773206107, 1799378006107, '', '', '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.settings VALUES ('identity', '4d3c72b2eb458b615f93383c27261da3');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.store VALUES (1, '3c43e02fa00a5cb800ed32e0d1aaff557b37787e08c2d4625c6accaf98479304');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (1, 1, 1, '{"began": 1798773198779, "ended": 1798773198804, "name": "Bank.pay", "failed": false, "shown": "Bank.pay(id: \"done\")", "result": "\"r-done\"", "verdict": "allowed"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (2, 1, 2, '{"began": 1798773199004, "ended": 1798773199015, "name": "Bank.pay", "failed": true, "shown": "Bank.pay(id: \"lost\")", "result": "failed: Unknown", "verdict": "allowed"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (3, 2, 3, '{"began": 1798773199342, "ended": 1798773199560, "name": "Bank.bonus", "failed": true, "shown": "Bank.bonus(id: \"denied\")", "result": "not run", "verdict": "refused: not approved by finance (id != \"\"): fraud (answered by kim)"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (5, 1, 4, '{"began": 1798773200841, "ended": 1798773200849, "name": "Bank.pay", "failed": true, "shown": "Bank.pay(id: \"first\")", "result": "failed: Unknown", "verdict": "allowed"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (1, 'Desk-1', 'Desk.job(id: "done")', 1798773198621, 1, 1798773198811, 'done', '"r-done"', 1, 0, 0, 0);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (2, 'Desk-2', 'Desk.job(id: "lost")', 1798773198860, 1, 1798773199019, 'failed', 'Unknown', 1, 0, 0, 0);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (3, 'Desk-3', 'Desk.job(id: "denied")', 1798773199226, 2, 1798773199561, 'failed', 'Denied(reason: "not approved by finance (id != \"\"): fraud")', 1, 0, 0, 0);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (4, 'Desk-4', 'Desk.job(id: "waits")', 1798773199680, 1, NULL, 'running', '', 0, 0, 0, 0);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (5, 'Desk-5', 'Desk.job(id: "later")', 1798773200807, 1, NULL, 'running', '', 1, 0, 0, 0);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (6, 'Desk-6', 'Desk.job(id: "cut")', 1798773201924, 2, NULL, 'running', '', 0, 0, 0, 0);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (7, 'Desk-7', 'Desk.job(id: "marked")', 1798773206155, 1, NULL, 'running', '', 0, 0, 0, 0);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.unlogged VALUES (137438953472, 7, '{"time": "2027-01-01T03:13:26.195Z", "agent": "Desk", "request": "Desk-7-1", "call": "Bank.mark", "shown": "Bank.mark(id: \"marked\")", "verdict": "allowed", "result": "cut off: it may have happened"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.versions VALUES (1, 'bb1027057398', 1798773201290, 3000);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.versions VALUES (2, 'bb1027057398', 1798773206813, 3000);
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.audit_place_seq', 5, true);
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.event_numbers', 7, true);
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.places', 1, false);
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.runs', 2, true);
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.timeline_steps_place_seq', 4, true);
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.wakes_id_seq', 8, true);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.audit
    ADD CONSTRAINT audit_place_key UNIQUE (place);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.charges
    ADD CONSTRAINT charges_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.dropped
    ADD CONSTRAINT dropped_pkey PRIMARY KEY (workflow);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (event, key);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.holders
    ADD CONSTRAINT holders_pkey PRIMARY KEY (token);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.holds
    ADD CONSTRAINT holds_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (event);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.leases
    ADD CONSTRAINT leases_workflow_key UNIQUE (workflow);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.news
    ADD CONSTRAINT news_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (name);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.timeline_spend
    ADD CONSTRAINT timeline_spend_pkey PRIMARY KEY (hour);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.timeline_steps
    ADD CONSTRAINT timeline_steps_pkey PRIMARY KEY (event, attempt, place);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.timelines
    ADD CONSTRAINT timelines_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.unlogged
    ADD CONSTRAINT unlogged_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.versions
    ADD CONSTRAINT versions_pkey PRIMARY KEY (run);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.waiters
    ADD CONSTRAINT waiters_pkey PRIMARY KEY (event, store, waiter);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.wakes
    ADD CONSTRAINT wakes_pkey PRIMARY KEY (id);
CREATE INDEX charges_bucket_at_idx ON kavach_desk_desk_a7ffdfc7536b.charges USING btree (bucket, at) WHERE (event = 0);
CREATE INDEX charges_event_idx ON kavach_desk_desk_a7ffdfc7536b.charges USING btree (event) WHERE (event <> 0);
CREATE INDEX events_ended_idx ON kavach_desk_desk_a7ffdfc7536b.events USING btree (ended) WHERE (ended IS NOT NULL);
CREATE INDEX events_once_idx ON kavach_desk_desk_a7ffdfc7536b.events USING hash (once);
CREATE INDEX events_state_idx ON kavach_desk_desk_a7ffdfc7536b.events USING btree (state) WHERE (state <> 'done'::text);
CREATE INDEX holders_conversation_idx ON kavach_desk_desk_a7ffdfc7536b.holders USING hash (conversation);
CREATE INDEX holders_event_idx ON kavach_desk_desk_a7ffdfc7536b.holders USING btree (event);
CREATE INDEX leases_due_idx ON kavach_desk_desk_a7ffdfc7536b.leases USING btree (due) WHERE (state <> 'ended'::text);
CREATE INDEX leases_sender_idx ON kavach_desk_desk_a7ffdfc7536b.leases USING btree (sender) WHERE (sender IS NOT NULL);
CREATE INDEX news_event_place_idx ON kavach_desk_desk_a7ffdfc7536b.news USING btree (event, place);
CREATE UNIQUE INDEX notes_hashed_idx ON kavach_desk_desk_a7ffdfc7536b.notes USING btree (kavach_desk_desk_a7ffdfc7536b.hashed(name));
CREATE INDEX notes_name_idx ON kavach_desk_desk_a7ffdfc7536b.notes USING hash (name);
CREATE INDEX requests_answer_idx ON kavach_desk_desk_a7ffdfc7536b.requests USING btree (answer);
CREATE INDEX requests_event_idx ON kavach_desk_desk_a7ffdfc7536b.requests USING btree (event);
CREATE INDEX said_conversation_idx ON kavach_desk_desk_a7ffdfc7536b.said USING hash (conversation);
CREATE UNIQUE INDEX said_hashed_position_idx ON kavach_desk_desk_a7ffdfc7536b.said USING btree (kavach_desk_desk_a7ffdfc7536b.hashed(conversation), "position");
CREATE INDEX timelines_ended_id_idx ON kavach_desk_desk_a7ffdfc7536b.timelines USING btree (ended, id);
CREATE INDEX unlogged_start_idx ON kavach_desk_desk_a7ffdfc7536b.unlogged USING btree (start);
CREATE INDEX wakes_event_idx ON kavach_desk_desk_a7ffdfc7536b.wakes USING btree (event);
CREATE TRIGGER answered AFTER UPDATE ON kavach_desk_desk_a7ffdfc7536b.requests FOR EACH ROW WHEN (((old.answer = ''::text) AND (new.answer = ANY (ARRAY['approved'::text, 'denied'::text])))) EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_answer();
CREATE TRIGGER came BEFORE INSERT ON kavach_desk_desk_a7ffdfc7536b.holders FOR EACH ROW EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_holder();
CREATE TRIGGER dropped AFTER DELETE ON kavach_desk_desk_a7ffdfc7536b.leases FOR EACH ROW WHEN ((old.state <> 'ended'::text)) EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_drop();
CREATE TRIGGER went AFTER DELETE ON kavach_desk_desk_a7ffdfc7536b.holders FOR EACH ROW EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_holder();
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.leases
    ADD CONSTRAINT leases_event_fkey FOREIGN KEY (event) REFERENCES kavach_desk_desk_a7ffdfc7536b.events(id) ON DELETE CASCADE;
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.timeline_steps
    ADD CONSTRAINT timeline_steps_event_fkey FOREIGN KEY (event) REFERENCES kavach_desk_desk_a7ffdfc7536b.timelines(id) ON DELETE CASCADE;
