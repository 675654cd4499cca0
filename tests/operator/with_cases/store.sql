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
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.tidy(name text, by text, tiers bigint[], moment bigint) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    AS $$
DECLARE
    mine bytea = hashed(name) || hashed(by);
    newest bigint = moment;
    span bigint;
BEGIN
    IF (SELECT count(*) FROM charges WHERE event = 0 AND bucket = mine) <= 2000 * cardinality(tiers) THEN
        RETURN;
    END IF;
    FOREACH span IN ARRAY tiers LOOP
        IF (
            SELECT count(*) FROM charges WHERE event = 0 AND bucket = mine AND at > moment - span AND at <= newest
        ) > 1000 THEN
            WITH old AS (
                DELETE FROM charges WHERE event = 0 AND bucket = mine AND at > moment - span AND at <= newest
                    AND id NOT IN (SELECT id FROM holds)
                RETURNING at, value, calls, coalesce(nullif(opened, 0), at) AS opened, nullif(output, '')::numeric
            )
            INSERT INTO charges (id, event, total, key, at, amount, calls, opened, output)
                SELECT -nextval('places'), 0, name, by, max(at), sum(value)::text, sum(calls), min(opened),
                    coalesce(sum(output)::text, '')
                FROM old AS old (at, value, calls, opened, output) GROUP BY at / (span / 1000);
        END IF;
        newest = moment - span;
    END LOOP;
    DELETE FROM charges WHERE id IN (
        SELECT id FROM charges WHERE event = 0 AND bucket = mine AND at <= newest FOR UPDATE SKIP LOCKED
    );
END $$;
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
    tried bigint DEFAULT 0 NOT NULL,
    refusal text DEFAULT ''::text NOT NULL
);
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.wake(number bigint) RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 INSERT INTO kavach_desk_desk_a7ffdfc7536b.wakes (event, workflow)  SELECT leases.event,
             leases.workflow
            FROM kavach_desk_desk_a7ffdfc7536b.leases
           WHERE (leases.event = wake.number);
END;
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.weigh(lock text, names text[], tiers bigint[], by text, span bigint, OUT moment bigint, OUT counted numeric, OUT answered bigint, OUT written numeric, OUT under_way bigint, OUT held numeric) RETURNS record
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    AS $$
DECLARE
    buckets bytea[] = ARRAY(SELECT hashed(name) || hashed(by) FROM unnest(names) AS name);
BEGIN
    PERFORM take_lock('total ' || lock || ' ' || encode(hashed(by), 'hex'));
    moment = now_ms();
    PERFORM tidy(name, by, tiers, moment) FROM unnest(names) AS name;
    WITH open AS (
        SELECT h.id, h.most::numeric FROM holds h JOIN leases l USING (event)
        WHERE h.total = ANY (names) AND h.key = by AND time_left(l.renewed, l.patience) > 0
    )
    SELECT coalesce(sum(value), 0), coalesce(sum(calls), 0), coalesce(sum(nullif(output, '')::numeric), 0),
        (SELECT count(*) FROM open), (SELECT coalesce(sum(most), 0) FROM open)
        INTO counted, answered, written, under_way, held
        FROM charges
        WHERE event = 0 AND bucket = ANY (buckets) AND at > moment - span AND id NOT IN (SELECT id FROM open);
END $$;
ALTER TABLE kavach_desk_desk_a7ffdfc7536b.audit ALTER COLUMN place ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME kavach_desk_desk_a7ffdfc7536b.audit_place_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.cases (
    id text NOT NULL,
    event bigint NOT NULL,
    key text NOT NULL,
    agent text NOT NULL,
    name text NOT NULL,
    shown text NOT NULL,
    same text NOT NULL,
    exact text NOT NULL,
    scope text NOT NULL,
    once text NOT NULL,
    conversation text NOT NULL,
    state text NOT NULL,
    at bigint NOT NULL,
    call_key text NOT NULL,
    attempts text NOT NULL,
    is_idempotent bigint NOT NULL,
    quiet_until bigint NOT NULL,
    asked_as text NOT NULL,
    request text NOT NULL,
    answer text NOT NULL,
    role text NOT NULL,
    who text NOT NULL,
    reason text NOT NULL,
    result text NOT NULL,
    shape text NOT NULL,
    told bigint NOT NULL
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
    bucket bytea GENERATED ALWAYS AS ((kavach_desk_desk_a7ffdfc7536b.hashed(total) || kavach_desk_desk_a7ffdfc7536b.hashed(key))) STORED,
    opened bigint DEFAULT 0 NOT NULL,
    output text DEFAULT ''::text NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.declared (
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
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
    outcome text,
    same text DEFAULT ''::text NOT NULL,
    call_key text DEFAULT ''::text NOT NULL,
    conversation text DEFAULT ''::text NOT NULL,
    approvers text DEFAULT ''::text NOT NULL,
    case_id text DEFAULT ''::text NOT NULL,
    shape text DEFAULT ''::text NOT NULL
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
    ended_by text NOT NULL,
    scope text DEFAULT ''::text NOT NULL,
    token text DEFAULT ''::text NOT NULL,
    folder text DEFAULT ''::text NOT NULL,
    sent bigint DEFAULT 0 NOT NULL,
    effects bigint DEFAULT 0 NOT NULL,
    awaits_resend bigint DEFAULT 0 NOT NULL,
    round bigint DEFAULT 0 NOT NULL,
    has_old_keys bigint DEFAULT 0 NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.holders (
    token text NOT NULL COLLATE pg_catalog."C",
    conversation text NOT NULL,
    event bigint NOT NULL,
    place bigint
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.keys (
    hash text NOT NULL,
    handler text NOT NULL,
    event bigint NOT NULL,
    ended bigint NOT NULL,
    round bigint NOT NULL,
    is_free bigint NOT NULL,
    given text NOT NULL,
    agent text NOT NULL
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
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.readers (
    event bigint NOT NULL,
    token text NOT NULL
);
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
    reason text NOT NULL,
    name text DEFAULT ''::text NOT NULL,
    same text DEFAULT ''::text NOT NULL,
    about text DEFAULT ''::text NOT NULL,
    doubt text DEFAULT ''::text NOT NULL,
    result text DEFAULT ''::text NOT NULL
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
    unpriced bigint DEFAULT 0 NOT NULL,
    token text DEFAULT ''::text NOT NULL,
    roles text[] DEFAULT '{}'::text[] NOT NULL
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
INSERT INTO kavach_desk_desk_a7ffdfc7536b.audit OVERRIDING SYSTEM VALUE VALUES (68719476737, '{"time": "2027-01-01T04:24:10.766Z", "agent": "Desk", "request": "Desk-1-1", "call": "Bank.pay", "shown": "Bank.pay(id: \"done\")", "verdict": "allowed", "result": "\"r-done\""}', 1);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.audit OVERRIDING SYSTEM VALUE VALUES (68719476739, '{"time": "2027-01-01T04:24:10.976Z", "agent": "Desk", "request": "Desk-2-1", "call": "Bank.pay", "shown": "Bank.pay(id: \"lost\")", "verdict": "allowed", "result": "failed: Unknown"}', 2);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.audit OVERRIDING SYSTEM VALUE VALUES (68719476740, '{"time": "2027-01-01T04:24:11.938Z", "agent": "Desk", "request": "Desk-3-1", "call": "Bank.bonus", "shown": "Bank.bonus(id: \"denied\")", "verdict": "refused: not approved by finance (id != \"\"): fraud (answered by kim)", "result": "not run"}', 3);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.audit OVERRIDING SYSTEM VALUE VALUES (68719476742, '{"time": "2027-01-01T04:24:13.700Z", "agent": "Desk", "request": "Desk-5-1", "call": "Bank.pay", "shown": "Bank.pay(id: \"first\")", "verdict": "allowed", "result": "failed: Unknown"}', 4);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.audit OVERRIDING SYSTEM VALUE VALUES (68719476744, '{"time": "2027-01-01T04:24:14.998Z", "agent": "Desk", "request": "Desk-6-1", "call": "Bank.pay", "shown": "Bank.pay(id: \"cut\")", "verdict": "allowed", "result": "cut off: it may have happened"}', 5);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.cases VALUES ('Desk-2-1', 2, '/call1', 'Desk', 'Bank.pay', 'Bank.pay(id: "lost")', '6fd7f421fc725070b184baad6047d7bd', '11dcf35795e22e198d4e07fb1b1a479e', '133c643733a860065b6009cc5f72e9c8', 'facd7b55d6f906e0cba0b1e606890af4', '', 'open', 1798777450977, 'd22cb9e7c9e711b753b50b3c8a13f816', '[[1798777450970, []]]', 0, 0, 'Desk-2-1', '', '', 'operator', '', '', '', '927ef24ef96dc1ff', 4611686018427387904);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.cases VALUES ('Desk-3-1', 3, '/call1', 'Desk', 'Bank.bonus', 'Bank.bonus(id: "denied")', 'b1c36a29e16bc9521f3e9708f87b1de0', 'c9e47618d360aa4002f3607e74953be5', '42e1e3e960ad8acce0b19b73ec31ab50', 'fa25d3674a15f3e8b1b47e051f1c11d7', '', 'denied', 1798777451905, '', '[]', 0, 0, '', '', '', 'finance', 'kim', 'not approved by finance (id != ""): fraud', '', '927ef24ef96dc1ff', 4611686018427387904);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.cases VALUES ('Desk-5-1', 5, '/call1', 'Desk', 'Bank.pay', 'Bank.pay(id: "first")', 'ad41254a99f555a7544a6da5eec77589', '948f3910e384b0d576f3205123a09823', 'a0bfbcc1c7969c118bbbe4d6f9ddeda1', 'd28f666971f462661c9bdfd9e642ce77', '', 'open', 1798777453700, '0d65d63eef60b74ef98b985d56ab0ae8', '[[1798777453694, []]]', 0, 0, 'Desk-5-1', '', '', 'operator', '', '', '', '927ef24ef96dc1ff', 4611686018427387904);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.cases VALUES ('Desk-6-1', 6, '/call1', 'Desk', 'Bank.pay', 'Bank.pay(id: "cut")', 'ff135157e3142132cae2461a81b7ee2a', '191f6ea097b3ea87d139127849fb8ed4', '3b5d38404ad96d2c7417dbac2c587bda', '52b15a7e458fa305ee1425d7abbe52f1', '', 'open', 1798777459265, '320f578466fcd204fedd0f91fdf08468', '[[1798777454998, []]]', 0, 0, 'Desk-6-1', '', '', 'operator', '', '', '', '927ef24ef96dc1ff', 4611686018427387904);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.charges VALUES (68719476736, 0, 'Bank.pay #1', '', 1798777450755, '1', 1, DEFAULT, DEFAULT, 0, '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.charges VALUES (68719476738, 0, 'Bank.pay #1', '', 1798777450970, '1', 1, DEFAULT, DEFAULT, 0, '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.charges VALUES (68719476741, 0, 'Bank.pay #1', '', 1798777453694, '1', 1, DEFAULT, DEFAULT, 0, '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.charges VALUES (68719476743, 0, 'Bank.pay #1', '', 1798777454998, '1', 1, DEFAULT, DEFAULT, 0, '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.declared VALUES ('program', '{"agent": "Desk", "file": "src/main.kav", "beside": ["Desk"], "handlers": {"job": [{"id": "String"}, "{\"shown\": \"id\", \"type\": \"String\", \"tokens\": [[\"handler\", \"id\"]], \"params\": {\"agent\": {}, \"handler\": {\"id\": \"String\"}}}", null]}, "methods": {"Bank.pay": [{"id": "String"}, "", null], "Bank.bonus": [{"id": "String"}, "", null], "Bank.mark": [{"id": "String"}, "", null]}, "tallies": [["Bank.pay #1", "Bank.pay", "count", "count", false, {"Bank.pay": [["count"], "", {}]}, 604800000, "Bank.pay", 0]], "others": [], "first_names": {}}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (2, '/call1', 'Bank.pay', '11dcf35795e22e198d4e07fb1b1a479e', '11dcf35795e22e198d4e07fb1b1a479e', 'Bank.pay(id: "lost")', 1, 'ended', 1798777450970, 1, 1, 'filed', 1, '{"message":"Unknown","context":[],"refused":false,"type":"main.BankError","error":"Unknown"}', '6fd7f421fc725070b184baad6047d7bd', 'd22cb9e7c9e711b753b50b3c8a13f816', '', '', 'Desk-2-1', '927ef24ef96dc1ff');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (3, '/call1', 'Bank.bonus', 'c9e47618d360aa4002f3607e74953be5', 'c9e47618d360aa4002f3607e74953be5', 'Bank.bonus(id: "denied")', 1, 'ended', 0, 0, 1, '', 1, '{"message":"Denied(reason: \"not approved by finance (id != \\\"\\\"): fraud\")","context":[],"refused":false,"type":"main.BankError","error":{"Denied":{"reason":"not approved by finance (id != \"\"): fraud"}}}', 'b1c36a29e16bc9521f3e9708f87b1de0', '', '', '', '', '927ef24ef96dc1ff');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (4, '/call1', 'Bank.bonus', '1dddc4057d51b8b5e9f0e821b6106b5a', '1dddc4057d51b8b5e9f0e821b6106b5a', 'Bank.bonus(id: "waits")', 1, 'new', 0, 0, 1, '', NULL, NULL, '8b3a284465d8250b47e93198008cdc64', '', '', '', '', '927ef24ef96dc1ff');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (5, '/call1', 'Bank.pay', '948f3910e384b0d576f3205123a09823', '948f3910e384b0d576f3205123a09823', 'Bank.pay(id: "first")', 1, 'ended', 1798777453694, 1, 1, 'filed', 1, '{"message":"Unknown","context":[],"refused":false,"type":"main.BankError","error":"Unknown"}', 'ad41254a99f555a7544a6da5eec77589', '0d65d63eef60b74ef98b985d56ab0ae8', '', '', 'Desk-5-1', '927ef24ef96dc1ff');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (5, '/call2', 'Bank.pay', '7492cf122a22ece3e7691b4a185f6dc1', '7492cf122a22ece3e7691b4a185f6dc1', 'Bank.pay(id: "second")', 2, 'new', 0, 0, 1, '', NULL, NULL, 'c6e95758ddb50f83eabef8d19bf3dd22', '', '', '', '', '927ef24ef96dc1ff');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (6, '/call1', 'Bank.pay', '191f6ea097b3ea87d139127849fb8ed4', '191f6ea097b3ea87d139127849fb8ed4', 'Bank.pay(id: "cut")', 1, 'started', 1798777454998, 1, 1, 'filed', NULL, NULL, 'ff135157e3142132cae2461a81b7ee2a', '320f578466fcd204fedd0f91fdf08468', '', '', 'Desk-6-1', '927ef24ef96dc1ff');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (7, '/call1', 'Bank.mark', 'd5c110e245583cb5750eba2513b03223', 'd5c110e245583cb5750eba2513b03223', 'Bank.mark(id: "marked")', 1, 'started', 1798777459541, 1, 0, 'keyed', NULL, NULL, '99dbfed59301cf4e6faa4c89ae2f03f5', 'a9414a72e4586333c2a744672bda1e94', '', '', '', '927ef24ef96dc1ff');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (1, 'job', '{}', '{}', 'Desk.job(id: "done")', '017b58d1390d99018c8afad1eafcbc87', 1798777450519, '"done"', 'done', 1, '', 1798777450767, '{"ok":"r-done"}', '', 'f982b31d0f29fc0ebdd5a3f332599bc9', '', '.', 0, 1, 0, 0, 0);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (2, 'job', '{"id":"lost"}', '{}', 'Desk.job(id: "lost")', '6fd7f421fc725070b184baad6047d7bd', 1798777450804, '"lost"', 'failed', 0, '', 1798777450986, '{"message":"Unknown","context":[],"refused":false,"type":"main.BankError","error":"Unknown"}', '/call1', '133c643733a860065b6009cc5f72e9c8', '', '.', 0, 0, 0, 0, 0);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (3, 'job', '{"id":"denied"}', '{}', 'Desk.job(id: "denied")', 'b1c36a29e16bc9521f3e9708f87b1de0', 1798777451206, '"denied"', 'failed', 0, '', 1798777451939, '{"message":"Denied(reason: \"not approved by finance (id != \\\"\\\"): fraud\")","context":[],"refused":false,"type":"main.BankError","error":{"Denied":{"reason":"not approved by finance (id != \"\"): fraud"}}}', '/call1', '42e1e3e960ad8acce0b19b73ec31ab50', '', '.', 0, 0, 0, 0, 0);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (4, 'job', '{"id":"waits"}', '{}', 'Desk.job(id: "waits")', '8b3a284465d8250b47e93198008cdc64', 1798777452218, '"waits"', 'unfinished', 0, '', NULL, NULL, '', 'efee7398c2d2c82a66b645d87db01b00', '', '.', 0, 0, 0, 0, 0);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (5, 'job', '{"id":"later"}', '{}', 'Desk.job(id: "later")', 'e57390b9254308de7c1c372bc2291f9b', 1798777453589, '"later"', 'unfinished', 0, '', NULL, NULL, '', 'a0bfbcc1c7969c118bbbe4d6f9ddeda1', '', '.', 0, 0, 0, 0, 0);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (6, 'job', '{"id":"cut"}', '{}', 'Desk.job(id: "cut")', 'ff135157e3142132cae2461a81b7ee2a', 1798777454912, '"cut"', 'unfinished', 0, '', NULL, NULL, '', '3b5d38404ad96d2c7417dbac2c587bda', '', '.', 0, 0, 0, 0, 0);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (7, 'job', '{"id":"marked"}', '{}', 'Desk.job(id: "marked")', '99dbfed59301cf4e6faa4c89ae2f03f5', 1798777459431, '"marked"', 'unfinished', 1, '', NULL, NULL, '', '0e46286f16b212258b1488a36d3ccf74', '', '.', 0, 0, 0, 0, 0);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.keys VALUES ('e5d0f440c473660960dac26195981dd7', 'job', 1, 1798777450767, 0, 0, 'e5d0f440c473660960dac26195981dd7', 'Desk');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.keys VALUES ('facd7b55d6f906e0cba0b1e606890af4', 'job', 2, 1798777450986, 0, 0, 'facd7b55d6f906e0cba0b1e606890af4', 'Desk');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.keys VALUES ('fa25d3674a15f3e8b1b47e051f1c11d7', 'job', 3, 1798777451939, 0, 0, 'fa25d3674a15f3e8b1b47e051f1c11d7', 'Desk');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (6, 'kavach-ca328b412474cfdc80be85c735931a05e2a2ecbb', 'waiting', '38b911ab9379', NULL, false, '', 2, 4, 1798777459309, 3000, '', true, 1799382259301);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (1, 'kavach-b061a70a974392fa1f45c4b5fba43108cc9300bb', 'ended', '38b911ab9379', NULL, false, '', 1, 3, 1798777450772, 3000, '', false, 1798777450781);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (2, 'kavach-170a5207480cb079f2e8b3cee8b225d6cf3a658b', 'ended', '38b911ab9379', NULL, false, '', 1, 4, 1798777450997, 3000, '', false, 1798777451001);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (7, 'kavach-3d21fa218943d64b00bf4925182ec3e8d0e5c94e', 'running', '38b911ab9379', NULL, false, '', 1, 2, 1798777459964, 3000, '', false, 1798777459532);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (3, 'kavach-54e257763a6e1310c6a7822f3ed6ee9f7bbb532a', 'ended', '38b911ab9379', NULL, false, '', 2, 2, 1798777451945, 3000, '', false, 1798777451950);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (4, 'kavach-b96e1be0ff3569523094046f28f5e2ba47c69b8f', 'waiting', '38b911ab9379', NULL, false, '', 1, 3, 1798777452354, 3000, '', true, 1799382252349);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (5, 'kavach-9ffe17c1c9a44528a1e3c2bbff9bf957ad7be470', 'waiting', '38b911ab9379', NULL, false, '', 1, 5, 1798777453731, 3000, '', true, 1799382253730);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.requests VALUES ('Desk-4-1', 4, '/call1', 'finance id != ""', 'Desk', 'Bank.bonus(id: "waits")', 'finance', 'id != ""', 1798777452341, 1799382252341, '', '', '', 'Bank.bonus', '8b3a284465d8250b47e93198008cdc64', '', '', '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.requests VALUES ('Desk-5-2', 5, '/call2', 'after', 'Desk', 'Bank.pay(id: "second")', 'operator', 'an earlier call may have happened: Bank.pay(id: "first")', 1798777453723, 1799382253723, '', '', '', 'Bank.pay', 'c6e95758ddb50f83eabef8d19bf3dd22', 'Desk-5-1', '{"id": "Desk-5-1", "call": "Bank.pay(id: \"first\")", "call_key": "0d65d63eef60b74ef98b985d56ab0ae8", "attempts": [{"began": "2027-01-01T04:24:13.694Z", "approved_by": []}], "is_repeat": false, "is_waiting": true, "has_happened": false}', '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.requests VALUES ('Desk-6-1', 6, '/call1', 'again', 'Desk', 'Bank.pay(id: "cut")', 'operator', 'it was cut off, and may have happened', 1798777459291, 1799382259291, '', '', '', 'Bank.pay', 'ff135157e3142132cae2461a81b7ee2a', 'Desk-6-1', '{"id": "Desk-6-1", "call": "Bank.pay(id: \"cut\")", "call_key": "320f578466fcd204fedd0f91fdf08468", "attempts": [{"began": "2027-01-01T04:24:14.998Z", "approved_by": []}], "is_repeat": true, "is_waiting": true, "has_happened": false}', '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.settings VALUES ('identity', 'e8a56b5c601fe8d33d7ef5f78bb7359e');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.store VALUES (2, '1886c1e701467493f9b3689748d37da4d67a86dc2661b2816f744833f939f96c');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (1, 1, 1, '{"began": 1798777450727, "ended": 1798777450766, "name": "Bank.pay", "failed": false, "shown": "Bank.pay(id: \"done\")", "result": "\"r-done\"", "verdict": "allowed"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (2, 1, 2, '{"began": 1798777450962, "ended": 1798777450976, "name": "Bank.pay", "failed": true, "shown": "Bank.pay(id: \"lost\")", "result": "failed: Unknown", "verdict": "allowed"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (3, 2, 3, '{"began": 1798777451329, "ended": 1798777451938, "name": "Bank.bonus", "failed": true, "shown": "Bank.bonus(id: \"denied\")", "result": "not run", "verdict": "refused: not approved by finance (id != \"\"): fraud (answered by kim)"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (5, 1, 4, '{"began": 1798777453681, "ended": 1798777453700, "name": "Bank.pay", "failed": true, "shown": "Bank.pay(id: \"first\")", "result": "failed: Unknown", "verdict": "allowed"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (1, 'Desk-1', 'Desk.job(id: "done")', 1798777450519, 1, 1798777450777, 'done', '"r-done"', 1, 0, 0, 0, '', '{}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (2, 'Desk-2', 'Desk.job(id: "lost")', 1798777450804, 1, 1798777450989, 'failed', 'Unknown', 1, 0, 0, 0, '', '{operator}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (3, 'Desk-3', 'Desk.job(id: "denied")', 1798777451206, 2, 1798777451946, 'failed', 'Denied(reason: "not approved by finance (id != \"\"): fraud")', 1, 0, 0, 0, '', '{finance}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (4, 'Desk-4', 'Desk.job(id: "waits")', 1798777452218, 1, NULL, 'running', '', 0, 0, 0, 0, '', '{finance}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (5, 'Desk-5', 'Desk.job(id: "later")', 1798777453589, 1, NULL, 'running', '', 1, 0, 0, 0, '', '{operator}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (6, 'Desk-6', 'Desk.job(id: "cut")', 1798777454912, 2, NULL, 'running', '', 0, 0, 0, 0, '', '{operator}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (7, 'Desk-7', 'Desk.job(id: "marked")', 1798777459431, 1, NULL, 'running', '', 0, 0, 0, 0, '', '{}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.unlogged VALUES (137438953472, 7, '{"time": "2027-01-01T04:24:19.544Z", "agent": "Desk", "request": "Desk-7-1", "call": "Bank.mark", "shown": "Bank.mark(id: \"marked\")", "verdict": "allowed", "result": "cut off: it may have happened"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.versions VALUES (1, '38b911ab9379', 1798777454717, 3000);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.versions VALUES (2, '38b911ab9379', 1798777459964, 3000);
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
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.cases
    ADD CONSTRAINT cases_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.charges
    ADD CONSTRAINT charges_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.declared
    ADD CONSTRAINT declared_pkey PRIMARY KEY (name);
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
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.keys
    ADD CONSTRAINT keys_pkey PRIMARY KEY (hash, handler);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (event);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.leases
    ADD CONSTRAINT leases_workflow_key UNIQUE (workflow);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.news
    ADD CONSTRAINT news_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.readers
    ADD CONSTRAINT readers_pkey PRIMARY KEY (event, token);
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
CREATE INDEX cases_asked_as_idx ON kavach_desk_desk_a7ffdfc7536b.cases USING hash (asked_as);
CREATE INDEX cases_conversation_idx ON kavach_desk_desk_a7ffdfc7536b.cases USING hash (conversation);
CREATE INDEX cases_event_idx ON kavach_desk_desk_a7ffdfc7536b.cases USING hash (event);
CREATE INDEX cases_exact_idx ON kavach_desk_desk_a7ffdfc7536b.cases USING hash (exact);
CREATE INDEX cases_same_idx ON kavach_desk_desk_a7ffdfc7536b.cases USING hash (same);
CREATE INDEX cases_scope_idx ON kavach_desk_desk_a7ffdfc7536b.cases USING hash (scope);
CREATE INDEX cases_shape_idx ON kavach_desk_desk_a7ffdfc7536b.cases USING hash (shape);
CREATE INDEX cases_state_idx ON kavach_desk_desk_a7ffdfc7536b.cases USING hash (state);
CREATE INDEX charges_bucket_at_idx ON kavach_desk_desk_a7ffdfc7536b.charges USING btree (bucket, at) WHERE (event = 0);
CREATE INDEX charges_event_idx ON kavach_desk_desk_a7ffdfc7536b.charges USING btree (event) WHERE (event <> 0);
CREATE INDEX entries_name_idx ON kavach_desk_desk_a7ffdfc7536b.entries USING btree (name) WHERE (doubt = ANY (ARRAY['open'::text, 'keyed'::text]));
CREATE INDEX events_ended_idx ON kavach_desk_desk_a7ffdfc7536b.events USING btree (ended) WHERE (ended IS NOT NULL);
CREATE INDEX events_id_idx ON kavach_desk_desk_a7ffdfc7536b.events USING btree (id) WHERE (awaits_resend = 1);
CREATE INDEX events_once_idx ON kavach_desk_desk_a7ffdfc7536b.events USING hash (once);
CREATE INDEX events_state_idx ON kavach_desk_desk_a7ffdfc7536b.events USING btree (state) WHERE (state <> 'done'::text);
CREATE INDEX holders_conversation_idx ON kavach_desk_desk_a7ffdfc7536b.holders USING hash (conversation);
CREATE INDEX holders_event_idx ON kavach_desk_desk_a7ffdfc7536b.holders USING btree (event);
CREATE INDEX leases_due_idx ON kavach_desk_desk_a7ffdfc7536b.leases USING btree (due) WHERE (state <> 'ended'::text);
CREATE INDEX leases_sender_idx ON kavach_desk_desk_a7ffdfc7536b.leases USING btree (sender) WHERE (sender IS NOT NULL);
CREATE INDEX news_event_place_idx ON kavach_desk_desk_a7ffdfc7536b.news USING btree (event, place);
CREATE UNIQUE INDEX notes_hashed_idx ON kavach_desk_desk_a7ffdfc7536b.notes USING btree (kavach_desk_desk_a7ffdfc7536b.hashed(name));
CREATE INDEX notes_name_idx ON kavach_desk_desk_a7ffdfc7536b.notes USING hash (name);
CREATE INDEX requests_about_idx ON kavach_desk_desk_a7ffdfc7536b.requests USING btree (about) WHERE (about <> ''::text);
CREATE INDEX requests_answer_idx ON kavach_desk_desk_a7ffdfc7536b.requests USING btree (answer);
CREATE INDEX requests_event_idx ON kavach_desk_desk_a7ffdfc7536b.requests USING btree (event);
CREATE INDEX said_conversation_idx ON kavach_desk_desk_a7ffdfc7536b.said USING hash (conversation);
CREATE UNIQUE INDEX said_hashed_position_idx ON kavach_desk_desk_a7ffdfc7536b.said USING btree (kavach_desk_desk_a7ffdfc7536b.hashed(conversation), "position");
CREATE INDEX timelines_ended_id_idx ON kavach_desk_desk_a7ffdfc7536b.timelines USING btree (ended, id);
CREATE INDEX unlogged_start_idx ON kavach_desk_desk_a7ffdfc7536b.unlogged USING btree (start);
CREATE INDEX wakes_event_idx ON kavach_desk_desk_a7ffdfc7536b.wakes USING btree (event);
CREATE TRIGGER answered AFTER UPDATE ON kavach_desk_desk_a7ffdfc7536b.requests FOR EACH ROW WHEN (((old.answer = ''::text) AND (new.answer <> ALL (ARRAY[''::text, 'expired'::text])))) EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_answer();
CREATE TRIGGER came BEFORE INSERT ON kavach_desk_desk_a7ffdfc7536b.holders FOR EACH ROW EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_holder();
CREATE TRIGGER dropped AFTER DELETE ON kavach_desk_desk_a7ffdfc7536b.leases FOR EACH ROW WHEN ((old.state <> 'ended'::text)) EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_drop();
CREATE TRIGGER went AFTER DELETE ON kavach_desk_desk_a7ffdfc7536b.holders FOR EACH ROW EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_holder();
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.leases
    ADD CONSTRAINT leases_event_fkey FOREIGN KEY (event) REFERENCES kavach_desk_desk_a7ffdfc7536b.events(id) ON DELETE CASCADE;
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.readers
    ADD CONSTRAINT readers_event_fkey FOREIGN KEY (event) REFERENCES kavach_desk_desk_a7ffdfc7536b.events(id) ON DELETE CASCADE;
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.timeline_steps
    ADD CONSTRAINT timeline_steps_event_fkey FOREIGN KEY (event) REFERENCES kavach_desk_desk_a7ffdfc7536b.timelines(id) ON DELETE CASCADE;
