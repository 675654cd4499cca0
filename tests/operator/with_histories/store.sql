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
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.fill_room(name text, by text, asker bigint) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    AS $$
DECLARE
    used bigint = (SELECT count(*) FROM seats WHERE total = name AND key = by AND is_given);
    head seats;
BEGIN
    LOOP
        SELECT * INTO head FROM seats WHERE total = name AND key = by AND NOT is_given ORDER BY place LIMIT 1;
        EXIT WHEN NOT FOUND;
        IF NOT EXISTS (SELECT FROM leases WHERE event = head.event AND state NOT IN ('ended', 'stopped')) THEN
            DELETE FROM seats WHERE place = head.place;
            CONTINUE;
        END IF;
        EXIT WHEN used >= head.most;
        UPDATE seats SET is_given = true, due = now_ms() + seat_patience() WHERE place = head.place;
        used = used + 1;
        IF head.place IS DISTINCT FROM asker THEN
            PERFORM wake(head.event);
        END IF;
    END LOOP;
END $$;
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
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.now_ms() RETURNS bigint
    LANGUAGE sql
    RETURN floor((EXTRACT(epoch FROM clock_timestamp()) * (1000)::numeric));
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.time_left(renewed bigint, patience bigint) RETURNS bigint
    LANGUAGE sql
    RETURN ((GREATEST(renewed, ((EXTRACT(epoch FROM pg_postmaster_start_time()) * (1000)::numeric))::bigint) + patience) - kavach_desk_desk_a7ffdfc7536b.now_ms());
CREATE SEQUENCE kavach_desk_desk_a7ffdfc7536b.places
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.seats (
    place bigint DEFAULT nextval('kavach_desk_desk_a7ffdfc7536b.places'::regclass) NOT NULL,
    event bigint NOT NULL,
    step text NOT NULL,
    total text NOT NULL,
    key text NOT NULL,
    shown text NOT NULL,
    most bigint NOT NULL,
    is_given boolean DEFAULT false NOT NULL,
    ticket bigint,
    due bigint
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.versions (
    run bigint NOT NULL,
    version text NOT NULL,
    renewed bigint NOT NULL,
    patience bigint NOT NULL
);
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.is_attended(seat kavach_desk_desk_a7ffdfc7536b.seats) RETURNS boolean
    LANGUAGE sql
    RETURN CASE WHEN ((seat).ticket IS NULL) THEN (EXISTS (SELECT FROM kavach_desk_desk_a7ffdfc7536b.seats s WHERE ((s.event = (is_attended.seat).event) AND (s.step = (is_attended.seat).step) AND (s.place > (is_attended.seat).place) AND (s.ticket IS NULL)))) ELSE (EXISTS (SELECT FROM kavach_desk_desk_a7ffdfc7536b.versions v WHERE ((v.run = ((is_attended.seat).ticket >> 36)) AND (kavach_desk_desk_a7ffdfc7536b.time_left(v.renewed, v.patience) > 0)))) END;
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.leave_seats(number bigint, held bigint, call text, mine bigint) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    AS $$
DECLARE seat seats;
BEGIN
    FOR seat IN SELECT * FROM seats WHERE event = number AND step = call AND (
        ticket = mine OR ticket IS NULL AND EXISTS (SELECT FROM leases WHERE event = number AND fence = held)
    ) ORDER BY place LOOP
        PERFORM take_lock('room ' || seat.total || ' ' || seat.key);
        DELETE FROM seats WHERE place = seat.place;
        PERFORM fill_room(seat.total, seat.key, NULL);
    END LOOP;
END $$;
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
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_heartbeat() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    AS $$
DECLARE
    seat seats;
    was_away boolean = NEW.renewed - OLD.renewed > NEW.patience / 2;
BEGIN
    FOR seat IN SELECT * FROM seats s WHERE is_given AND is_attended(s) = (due IS NOT NULL) OR is_given AND due <= now_ms() LOOP
        CONTINUE WHEN NOT pg_try_advisory_xact_lock(
            hashtextextended(current_schema() || ' room ' || seat.total || ' ' || seat.key, 0)
        );
        SELECT * INTO seat FROM seats WHERE place = seat.place;
        CONTINUE WHEN NOT FOUND;
        IF is_attended(seat) THEN
            UPDATE seats SET due = NULL WHERE place = seat.place;
        ELSIF seat.due IS NULL OR was_away THEN
            UPDATE seats SET due = now_ms() + NEW.patience / 2 WHERE place = seat.place;
        ELSIF seat.due <= now_ms() THEN
            DELETE FROM seats WHERE place = seat.place;
            PERFORM fill_room(seat.total, seat.key, NULL);
        END IF;
    END LOOP;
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
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_past_call() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW.written = pg_current_xact_id();
    RETURN NEW;
END $$;
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.seat_patience() RETURNS bigint
    LANGUAGE sql
    RETURN (SELECT COALESCE(max(versions.patience), (10000)::bigint) AS "coalesce" FROM kavach_desk_desk_a7ffdfc7536b.versions);
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.take_lock(name text) RETURNS void
    LANGUAGE sql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    RETURN pg_advisory_xact_lock(hashtextextended(((("current_schema"())::text || ' '::text) || name), (0)::bigint));
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.take_seats(number bigint, held bigint, call text, mine bigint, wanted json, far bigint) RETURNS bigint
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    AS $$
DECLARE
    room record;
    seat seats;
    got bigint[] = '{}';
BEGIN
    IF NOT EXISTS (SELECT FROM leases WHERE event = number AND fence = held AND state = 'running') THEN
        RETURN NULL;
    END IF;
    FOR room IN SELECT * FROM json_to_recordset(wanted) AS (total text, key text, shown text, most bigint, waits boolean) LOOP
        PERFORM take_lock('room ' || room.total || ' ' || room.key);
        UPDATE seats SET most = room.most, is_given = is_given OR NOT room.waits
            WHERE event = number AND step = call AND total = room.total AND key = room.key AND coalesce(ticket, mine) = mine
            RETURNING * INTO seat;
        IF NOT FOUND THEN
            INSERT INTO seats (event, step, total, key, shown, most, is_given)
                VALUES (number, call, room.total, room.key, room.shown, room.most, NOT room.waits) RETURNING * INTO seat;
        END IF;
        PERFORM fill_room(room.total, room.key, seat.place);
        IF NOT coalesce((SELECT is_given FROM seats WHERE place = seat.place), false) THEN
            RETURN greatest(1, (SELECT count(*) FROM (
                SELECT FROM seats WHERE total = room.total AND key = room.key AND NOT is_given AND place <= seat.place
                ORDER BY place LIMIT far
            ) AS ahead));
        END IF;
        got = got || seat.place;
    END LOOP;
    UPDATE seats SET ticket = mine, due = NULL WHERE place = ANY (got);
    RETURN 0;
END $$;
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
    has_old_keys bigint DEFAULT 0 NOT NULL,
    program text DEFAULT ''::text NOT NULL,
    parked_until bigint DEFAULT 0 NOT NULL,
    parked_as text DEFAULT ''::text NOT NULL,
    senders text DEFAULT ''::text NOT NULL,
    confined text DEFAULT ''::text NOT NULL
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
CREATE UNLOGGED TABLE kavach_desk_desk_a7ffdfc7536b.news (
    id bigint NOT NULL,
    event bigint NOT NULL,
    pieces text NOT NULL,
    place bigint DEFAULT nextval('kavach_desk_desk_a7ffdfc7536b.places'::regclass) NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.notes (
    name text NOT NULL COLLATE pg_catalog."C",
    text text NOT NULL,
    event bigint DEFAULT 0 NOT NULL
);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.notes REPLICA IDENTITY FULL;
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.notices (
    id text NOT NULL,
    kind text NOT NULL,
    about text NOT NULL,
    event bigint NOT NULL,
    role text NOT NULL,
    address bigint NOT NULL,
    batch bigint NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.orders (
    event bigint NOT NULL,
    who text NOT NULL,
    at bigint NOT NULL,
    reason text NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.past_calls (
    id text NOT NULL,
    event bigint NOT NULL,
    call text NOT NULL,
    history text NOT NULL,
    key text NOT NULL,
    spelling text NOT NULL,
    same text NOT NULL,
    exact text NOT NULL,
    began bigint NOT NULL,
    number bigint NOT NULL,
    at bigint NOT NULL,
    until bigint NOT NULL,
    size bigint NOT NULL,
    arguments text NOT NULL,
    result text NOT NULL,
    ended bigint NOT NULL,
    written xid8 DEFAULT pg_current_xact_id() NOT NULL
);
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
    result text DEFAULT ''::text NOT NULL,
    needed bigint DEFAULT 1 NOT NULL,
    answers text DEFAULT ''::text NOT NULL,
    details text DEFAULT ''::text NOT NULL,
    extended bigint DEFAULT 0 NOT NULL,
    tell_at bigint DEFAULT 0 NOT NULL
);
CREATE VIEW kavach_desk_desk_a7ffdfc7536b.rooms AS
 SELECT ((total || ' '::text) || key) AS id,
    total,
    min(shown) AS key,
    count(*) FILTER (WHERE is_given) AS used,
    count(*) FILTER (WHERE (NOT is_given)) AS waiting
   FROM kavach_desk_desk_a7ffdfc7536b.seats s
  WHERE (is_given OR (EXISTS ( SELECT
           FROM kavach_desk_desk_a7ffdfc7536b.leases l
          WHERE ((l.event = s.event) AND (l.state <> ALL (ARRAY['ended'::text, 'stopped'::text]))))))
  GROUP BY total, key;
CREATE SEQUENCE kavach_desk_desk_a7ffdfc7536b.runs
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.said (
    conversation text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    message text NOT NULL,
    event bigint DEFAULT 0 NOT NULL
);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.said REPLICA IDENTITY FULL;
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.settings (
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.sources (
    version text NOT NULL,
    files text NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.store (
    format integer NOT NULL,
    key text NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.subjects (
    event bigint NOT NULL,
    at bigint NOT NULL,
    hashes text NOT NULL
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
INSERT INTO kavach_desk_desk_a7ffdfc7536b.audit OVERRIDING SYSTEM VALUE VALUES (-44558894182509490, '{"time": "2027-01-02T06:30:49.543Z", "agent": "Desk", "request": "Desk-3", "call": "operator.erase", "shown": "operator.erase(customer)", "verdict": "allowed: done by kim", "result": "done", "version": null, "rules": [], "approvals": [], "by": "kim", "reason": "", "act": "9e4e1403552bb1"}', 1);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.declared VALUES ('program', '{"agent": "Desk", "file": "src/main.kav", "beside": ["Desk"], "handlers": {"job": [{"task": "String", "team": "String", "customer": "String", "item": "String"}, "", null, ["54071533a2580b8b"], "", ""]}, "methods": {"Shop.find": [{"id": "String"}, "", null, [], "", ""], "Shop.refund": [{"order": "String", "to": "String"}, "", null, [], "", ""]}, "tallies": [], "others": [], "first_names": {}, "layouts": [{}], "forms": [{"927ef24ef96dc1ff": {"": ["id"]}, "f6203467359a008a": {"": ["number", "to"]}, "8aaf3497e8c79281": {"": ["order", "to"]}}, {}], "histories": [["Shop.refund by event.group", "Shop.refund by event.team", "Shop.refund", [["by", "event", ".", ["event", "team"]], "String", {"on job": {"task": "String", "team": "String", "customer": "String", "item": "String"}}, "6a161b0473460f2f"], {"order": "String", "to": "String"}, {"order": "number"}, "4cbd4c2c4bc16123", false, 3153600000000], ["Shop.find by event.group", "Shop.find by event.team", "Shop.find", [["by", "event", ".", ["event", "team"]], "String", {"on job": {"task": "String", "team": "String", "customer": "String", "item": "String"}}, "6a161b0473460f2f"], {"id": "String"}, {}, "1c5fbed8512c4ddf", true, 3153600000000], ["Shop.find", "Shop.find per event", "Shop.find", null, {"id": "String"}, {}, "", false, 4611686018427387904]]}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.declared VALUES ('version of 829586064776254604', '1a9d2b1cbff8');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.declared VALUES ('version of 213040138318208812', '1a9d2b1cbff8');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.declared VALUES ('erased 3', 'erased');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (4, '/call1', 'Shop.find', '2b29426ee008cf9f16059a7f7bbd960b', '2b29426ee008cf9f16059a7f7bbd960b', 'Shop.find(id: "o4")', 1, 'ended', 1798871448991, 1, 0, '', 1, '{"ok":{"id":"o4","total":50}}', '09e3b690556028d0e12d26a69030a67a', 'a1d9aa17dd29a26978a95d4d2c1a9380', '', '', '', '927ef24ef96dc1ff');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (4, '/call2', 'Shop.refund', 'f6fe2882017caa9320d20778b14d1692', 'f6fe2882017caa9320d20778b14d1692', 'Shop.refund(order: "o4", to: "boss")', 2, 'new', 0, 0, 1, '', NULL, NULL, '0ee46c5069a9705eb0d1a984ad569f80', '', '', '', '', '8aaf3497e8c79281');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (4, 'job', '{"task":"both","team":"green","customer":"boss","item":"o4"}', '{}', 'Desk.job(task: "both", team: "green", customer: "boss", item: "o4")', 'f760a2e8448fc36936455c7861924712', 1798871448605, 'sent as cd73f0223190cb9aef2f9ad1130ba328', 'unfinished', 0, '', NULL, NULL, '', '', '', '.', 0, 0, 0, 0, 0, '1a9d2b1cbff8', 0, '', '', '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (4, 'kavach-9af2a64c5a134fc8fe994fe681df40e81079010d', 'waiting', '1a9d2b1cbff8', 213040138318208812, false, '', 1, 5, 1798871449068, 3000, '', true, 1801463449076);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.past_calls VALUES ('68719476736', 1, '1-1', 'Shop.find by event.group', '<secret 01f58fcf8aff6d1785a76cd12154bf32>', '01f58fcf8aff6d1785a76cd12154bf32', '52ff19f815712fc68a27625a9a328865', '42cef21145f310a499e4b4172d48f55c', 1798871442286, 68719476736, 1798871442286, 4952471442286, 100, '{"names":["id"],"values":{"id":"o1"}}', '{"names":["result"],"values":{"result":{"id":"o1","total":50}}}', 1798871442352, '770');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.past_calls VALUES ('68719476737', 1, '1-2', 'Shop.refund by event.group', '<secret 01f58fcf8aff6d1785a76cd12154bf32>', '01f58fcf8aff6d1785a76cd12154bf32', 'd9d5253b5ff719f3da36cc8502caaf20', 'c56a94a91870291ff0b69809785b54c6', 1798871442543, 68719476737, 1798871442543, 4952471442543, 73, '{"names":["number","to"],"values":{"number":"o1","to":"ada@example.com"}}', '', 0, '772');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.past_calls VALUES ('68719476738', 2, '2-1', 'Shop.find by event.group', '<secret 01f58fcf8aff6d1785a76cd12154bf32>', '01f58fcf8aff6d1785a76cd12154bf32', 'ab6fa4f12844ba29f0b8dd89c819936a', '7782d9888543d2636e722ccae5e5f839', 1798871443981, 68719476738, 1798871443981, 4952471443981, 100, '{"names":["id"],"values":{"id":"o2"}}', '{"names":["result"],"values":{"result":{"id":"o2","total":50}}}', 1798871444008, '784');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.past_calls VALUES ('137438953472', 4, '4-1', 'Shop.find by event.group', '<secret 4f78dcd973b49518c9283c3e26f4007a>', '4f78dcd973b49518c9283c3e26f4007a', '09e3b690556028d0e12d26a69030a67a', '2b29426ee008cf9f16059a7f7bbd960b', 1798871448991, 137438953472, 1798871448991, 4952471448991, 100, '{"names":["id"],"values":{"id":"o4"}}', '{"names":["result"],"values":{"result":{"id":"o4","total":50}}}', 1798871449001, '817');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.past_calls VALUES ('68719476740', 3, '3-2', 'Shop.refund by event.group', '<secret 440228d87252a611d309b7e83f35ed93>', '440228d87252a611d309b7e83f35ed93', '737f4e6626094a6b5f89e02bdfac3362', '0dee383cc90af06176939e4cf5b2b2de', 1798871445015, 68719476740, 1798871445015, 4952471445015, 27, '{"values":{},"erased":true}', '', 0, '823');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.past_calls VALUES ('68719476739', 3, '3-1', 'Shop.find by event.group', '<secret 440228d87252a611d309b7e83f35ed93>', '440228d87252a611d309b7e83f35ed93', '34ea09d7be33f1e62c6233ea698084e8', 'd5e2171d2c573394f10bd62ec8f8419d', 1798871444908, 68719476739, 1798871444908, 4952471444908, 54, '{"values":{},"erased":true}', '{"values":{},"erased":true}', 1798871444946, '823');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.requests VALUES ('Desk-4-2', 4, '/call2', 'finance to == "boss"', 'Desk', 'Shop.refund(order: "o4", to: "boss")', 'finance', 'to == "boss"', 1798871449042, 4952471449042, '', '', '', 'Shop.refund', '0ee46c5069a9705eb0d1a984ad569f80', '', '', '', 1, '', '{"arguments":{"order":"o4","to":"boss"},"doc":"","event":{"id":"Desk-4","handler":"job","arguments":{"task":"both","team":"green","customer":"boss","item":"o4"}},"others":[]}', 0, 0);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.settings VALUES ('identity', 'd8145dd3fee43bb7f74a03ea91a322a0');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.settings VALUES ('histories edited', '1');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.sources VALUES ('fe6d64b0bb77', '{"entry": "main", "modules": {"main": ["use std.cli\n\ntype ShopError = Denied(reason: String)\n\ntype Order {\n    id: String\n    total: Int\n}\n\ncapability Shop {\n    fn find(id: String) -> Order ! ShopError\n    fn refund(number: String, to: String) -> String ! ShopError\n}\n\ntype Fake: Shop {\n    fn find(self, id: String) -> Order ! ShopError { Order(id: id, total: 50) }\n    fn refund(self, number: String, to: String) -> String ! ShopError { \"paid\" }\n}\n\nagent Desk {\n    can Shop\n    limit Shop.refund {\n        tried(Shop.refund, by: event.group, within: 36_500.days).all(r => r.number != number)\n        earlier(Shop.find, by: event.group, within: 36_500.days).any(f => f.result.id == number)\n        tried(Shop.find).all(f => f.id == number)\n    }\n    approve Shop.refund when to == \"boss\" by \"finance\" within 36_500.days\n\n    on job(task: String, group: String, customer: String, item: String) -> String ! Error {\n        if task != \"pay\" { const _ = try Shop.find(item) }\n        if task == \"see\" { \"seen\" } else { try Shop.refund(item, customer) }\n    }\n}\n\n/// Each argument is a job, such as `both,red,ada,o1`. The task `see` only finds, and `pay` only refunds.\nfn main() {\n    const desk = Desk.start(Shop: Fake())\n    for words in cli.args().map(arg => arg.split(\",\")) {\n        print(desk.job(words[0], words[1], words[2], words[3]) catch error => \"{error}\")\n    }\n}\n"]}}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.sources VALUES ('1a9d2b1cbff8', '{"entry": "main", "modules": {"main": ["use std.cli\n\ntype ShopError = Denied(reason: String)\n\ntype Order {\n    id: String\n    total: Int\n}\n\ncapability Shop {\n    fn find(id: String) -> Order ! ShopError\n    fn refund(order: String, to: String) -> String ! ShopError\n}\n\ntype Fake: Shop {\n    fn find(self, id: String) -> Order ! ShopError { Order(id: id, total: 50) }\n    fn refund(self, order: String, to: String) -> String ! ShopError { \"paid\" }\n}\n\nagent Desk {\n    can Shop\n    limit Shop.refund {\n        tried(Shop.refund, by: event.team, within: 36_500.days).all(r => r.order != order)\n        earlier(Shop.find, by: event.team, within: 36_500.days).any(f => f.result.id == order)\n        tried(Shop.find).all(f => f.id == order)\n    }\n    approve Shop.refund when to == \"boss\" by \"finance\" within 36_500.days\n\n    on job(task: String, team: String, customer: String, item: String) -> String ! Error {\n        if task != \"pay\" { const _ = try Shop.find(item) }\n        if task == \"see\" { \"seen\" } else { try Shop.refund(item, customer) }\n    }\n}\n\n/// Each argument is a job, such as `both,red,ada,o1`. The task `see` only finds, and `pay` only refunds.\nfn main() {\n    const desk = Desk.start(Shop: Fake())\n    for words in cli.args().map(arg => arg.split(\",\")) {\n        print(desk.job(words[0], words[1], words[2], words[3]) catch error => \"{error}\")\n    }\n}\n"]}}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.store VALUES (4, '72afa8ba0aa7252a0e7a59aebc20bba2acf3a854518443dbcfb8ad104d3bf262');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.subjects VALUES (1, 1798871441009, 'job task=1790455732063be6 group=c8474a914a6e277e customer=25244d0e2817fc7a item=f0cb5f5441e8e939');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.subjects VALUES (2, 1798871442788, 'job task=826f51c865c0d7f8 group=c8474a914a6e277e customer=2c467cbda07f7739 item=361d179314650d11');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.subjects VALUES (4, 1798871448605, 'job task=1790455732063be6 team=2e85f31ef3ad4a3d customer=068e73313ce85207 item=25e76eeed020b8d8');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (1, 1, 1, '{"began": 1798871442148, "ended": 1798871442352, "name": "Shop.find", "failed": false, "shown": "Shop.find(id: \"o1\")", "result": "Order(id: \"o1\", total: 50)", "verdict": "allowed"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (1, 1, 2, '{"began": 1798871442379, "ended": 1798871442585, "name": "Shop.refund", "failed": false, "shown": "Shop.refund(number: \"o1\", to: \"ada@example.com\")", "result": "\"paid\"", "verdict": "allowed"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (2, 1, 3, '{"began": 1798871443875, "ended": 1798871444007, "name": "Shop.find", "failed": false, "shown": "Shop.find(id: \"o2\")", "result": "Order(id: \"o2\", total: 50)", "verdict": "allowed"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (4, 1, 6, '{"began": 1798871448964, "ended": 1798871449001, "name": "Shop.find", "failed": false, "shown": "Shop.find(id: \"o4\")", "result": "Order(id: \"o4\", total: 50)", "verdict": "allowed"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (1, 'Desk-1', 'Desk.job(task: "both", group: "red", customer: "ada@example.com", item: "o1")', 1798871441009, 1, 1798871442631, 'done', '"paid"', 2, 0, 0, 0, '', '{}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (2, 'Desk-2', 'Desk.job(task: "see", group: "red", customer: "kim", item: "o2")', 1798871442788, 1, 1798871444039, 'done', '"seen"', 1, 0, 0, 0, '', '{}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (4, 'Desk-4', 'Desk.job(task: "both", team: "green", customer: "boss", item: "o4")', 1798871448605, 1, NULL, 'running', '', 1, 0, 0, 0, '', '{finance}');
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.audit_place_seq', 1, true);
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.event_numbers', 4, true);
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.places', 1, false);
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.runs', 2, true);
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.timeline_steps_place_seq', 6, true);
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.wakes_id_seq', 4, true);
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
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (event);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.past_calls
    ADD CONSTRAINT past_calls_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.readers
    ADD CONSTRAINT readers_pkey PRIMARY KEY (event, token);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.seats
    ADD CONSTRAINT seats_pkey PRIMARY KEY (place);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (name);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.sources
    ADD CONSTRAINT sources_pkey PRIMARY KEY (version);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.subjects
    ADD CONSTRAINT subjects_pkey PRIMARY KEY (event);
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
CREATE INDEX events_by_program ON kavach_desk_desk_a7ffdfc7536b.events USING btree (program, state);
CREATE INDEX events_ended_idx ON kavach_desk_desk_a7ffdfc7536b.events USING btree (ended) WHERE (ended IS NOT NULL);
CREATE INDEX events_id_idx ON kavach_desk_desk_a7ffdfc7536b.events USING btree (id) WHERE (awaits_resend = 1);
CREATE INDEX events_once_idx ON kavach_desk_desk_a7ffdfc7536b.events USING hash (once);
CREATE INDEX events_state_idx ON kavach_desk_desk_a7ffdfc7536b.events USING btree (state) WHERE (state <> 'done'::text);
CREATE INDEX events_stopped ON kavach_desk_desk_a7ffdfc7536b.events USING btree (id) WHERE ((note <> ''::text) AND (ended IS NULL));
CREATE INDEX holders_conversation_idx ON kavach_desk_desk_a7ffdfc7536b.holders USING hash (conversation);
CREATE INDEX holders_event_idx ON kavach_desk_desk_a7ffdfc7536b.holders USING btree (event);
CREATE INDEX leases_due_idx ON kavach_desk_desk_a7ffdfc7536b.leases USING btree (due) WHERE (state <> 'ended'::text);
CREATE INDEX leases_event_idx ON kavach_desk_desk_a7ffdfc7536b.leases USING btree (event) WHERE (why = 'paused'::text);
CREATE INDEX leases_sender_idx ON kavach_desk_desk_a7ffdfc7536b.leases USING btree (sender) WHERE (sender IS NOT NULL);
CREATE INDEX news_event_place_idx ON kavach_desk_desk_a7ffdfc7536b.news USING btree (event, place);
CREATE UNIQUE INDEX notes_hashed_idx ON kavach_desk_desk_a7ffdfc7536b.notes USING btree (kavach_desk_desk_a7ffdfc7536b.hashed(name));
CREATE INDEX notes_name_idx ON kavach_desk_desk_a7ffdfc7536b.notes USING hash (name);
CREATE INDEX notices_by_address ON kavach_desk_desk_a7ffdfc7536b.notices USING btree (role, address, batch);
CREATE INDEX past_calls_by_end ON kavach_desk_desk_a7ffdfc7536b.past_calls USING btree (until);
CREATE INDEX past_calls_by_event ON kavach_desk_desk_a7ffdfc7536b.past_calls USING btree (event);
CREATE INDEX past_calls_by_key ON kavach_desk_desk_a7ffdfc7536b.past_calls USING btree (key, at);
CREATE INDEX requests_about_idx ON kavach_desk_desk_a7ffdfc7536b.requests USING btree (about) WHERE (about <> ''::text);
CREATE INDEX requests_answer_idx ON kavach_desk_desk_a7ffdfc7536b.requests USING btree (answer);
CREATE INDEX requests_by_age ON kavach_desk_desk_a7ffdfc7536b.requests USING btree (answer, asked);
CREATE INDEX requests_by_role ON kavach_desk_desk_a7ffdfc7536b.requests USING btree (answer, role, asked);
CREATE INDEX requests_event_idx ON kavach_desk_desk_a7ffdfc7536b.requests USING btree (event);
CREATE INDEX requests_to_tell ON kavach_desk_desk_a7ffdfc7536b.requests USING btree (answer, tell_at);
CREATE INDEX said_by_event ON kavach_desk_desk_a7ffdfc7536b.said USING btree (event);
CREATE INDEX said_conversation_idx ON kavach_desk_desk_a7ffdfc7536b.said USING hash (conversation);
CREATE UNIQUE INDEX said_hashed_position_idx ON kavach_desk_desk_a7ffdfc7536b.said USING btree (kavach_desk_desk_a7ffdfc7536b.hashed(conversation), "position");
CREATE INDEX seats_event_step_idx ON kavach_desk_desk_a7ffdfc7536b.seats USING btree (event, step);
CREATE INDEX seats_total_key_idx ON kavach_desk_desk_a7ffdfc7536b.seats USING btree (total, key) WHERE is_given;
CREATE INDEX seats_total_key_place_idx ON kavach_desk_desk_a7ffdfc7536b.seats USING btree (total, key, place) WHERE (NOT is_given);
CREATE INDEX timelines_ended_id_idx ON kavach_desk_desk_a7ffdfc7536b.timelines USING btree (ended, id);
CREATE INDEX unlogged_start_idx ON kavach_desk_desk_a7ffdfc7536b.unlogged USING btree (start);
CREATE INDEX wakes_event_idx ON kavach_desk_desk_a7ffdfc7536b.wakes USING btree (event);
CREATE TRIGGER answered AFTER UPDATE ON kavach_desk_desk_a7ffdfc7536b.requests FOR EACH ROW WHEN (((old.answer = ''::text) AND (new.answer <> ALL (ARRAY[''::text, 'expired'::text])))) EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_answer();
CREATE TRIGGER beat AFTER UPDATE ON kavach_desk_desk_a7ffdfc7536b.versions FOR EACH ROW EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_heartbeat();
CREATE TRIGGER came BEFORE INSERT ON kavach_desk_desk_a7ffdfc7536b.holders FOR EACH ROW EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_holder();
CREATE TRIGGER changed BEFORE UPDATE ON kavach_desk_desk_a7ffdfc7536b.past_calls FOR EACH ROW EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_past_call();
CREATE TRIGGER dropped AFTER DELETE ON kavach_desk_desk_a7ffdfc7536b.leases FOR EACH ROW WHEN ((old.state <> 'ended'::text)) EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_drop();
CREATE TRIGGER went AFTER DELETE ON kavach_desk_desk_a7ffdfc7536b.holders FOR EACH ROW EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_holder();
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.leases
    ADD CONSTRAINT leases_event_fkey FOREIGN KEY (event) REFERENCES kavach_desk_desk_a7ffdfc7536b.events(id) ON DELETE CASCADE;
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.readers
    ADD CONSTRAINT readers_event_fkey FOREIGN KEY (event) REFERENCES kavach_desk_desk_a7ffdfc7536b.events(id) ON DELETE CASCADE;
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.timeline_steps
    ADD CONSTRAINT timeline_steps_event_fkey FOREIGN KEY (event) REFERENCES kavach_desk_desk_a7ffdfc7536b.timelines(id) ON DELETE CASCADE;
