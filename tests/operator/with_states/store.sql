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
CREATE FUNCTION kavach_desk_desk_a7ffdfc7536b.apply_if(number bigint, held bigint, serial bigint, mine text, steps json, wanted text, seen text, since bigint, patience_ms bigint) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'kavach_desk_desk_a7ffdfc7536b'
    AS $$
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
    confined text DEFAULT ''::text NOT NULL,
    senders_turns text DEFAULT ''::text NOT NULL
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
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.seen_mail (
    hash text NOT NULL,
    arrived bigint NOT NULL,
    is_old bigint NOT NULL,
    handler text NOT NULL,
    reported bigint NOT NULL,
    note text NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.settings (
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.signal_waits (
    id text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    event bigint NOT NULL,
    step text NOT NULL COLLATE pg_catalog."C",
    since bigint NOT NULL,
    until bigint NOT NULL,
    type text NOT NULL COLLATE pg_catalog."C",
    place bigint NOT NULL,
    signal bigint NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.signals (
    id bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    event bigint NOT NULL,
    at bigint NOT NULL,
    value text NOT NULL COLLATE pg_catalog."C",
    place bigint NOT NULL,
    state bigint NOT NULL,
    misfits text NOT NULL COLLATE pg_catalog."C",
    why text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.sources (
    version text NOT NULL,
    files text NOT NULL
);
CREATE UNLOGGED TABLE kavach_desk_desk_a7ffdfc7536b.state_claims (
    id text NOT NULL COLLATE pg_catalog."C",
    began bigint NOT NULL,
    until bigint NOT NULL
);
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.states (
    id text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    event bigint NOT NULL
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
CREATE TABLE kavach_desk_desk_a7ffdfc7536b.turns (
    event bigint NOT NULL,
    key text NOT NULL,
    state bigint NOT NULL,
    place bigint NOT NULL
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
INSERT INTO kavach_desk_desk_a7ffdfc7536b.declared VALUES ('program', '{"agent": "Desk", "file": "src/main.kav", "beside": ["Desk"], "handlers": {"pay": [{"vendor": "String", "number": "Int"}, "{\"shown\": \"number\", \"type\": \"Int\", \"tokens\": [[\"handler\", \"number\"]], \"params\": {\"agent\": {}, \"handler\": {\"vendor\": \"String\", \"number\": \"Int\"}}}", null, ["a679383c68ab6d27"], "b8e696f51a3238db", ""], "confirm": [{"text": "String", "number": "Int"}, "", null, ["a679383c68ab6d27"], "", ""], "letter": [{"letter": "Letter"}, "", null, ["0a61a38739d7869a"], "", ""], "order": [{"body": "Json"}, "", null, ["13fe67e7a4b1da2a"], "", ""], "new_year": [{}, "", null, ["cae66941d9efbd40"], "", ""]}, "methods": {}, "tallies": [], "others": [], "first_names": {}, "layouts": [{}], "forms": [{}, {}], "histories": [], "states": [["accounts", "accounts", [], "[String: Account]", "0316cd74e84bab64", {"main.Account": ["total", "replies"]}, true], ["counts", "counts", [], "[(String, String): Int]", "d00e2fa9cd63161e", {}, true]]}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.declared VALUES ('turns', '"eb6049587c0740e46cab76943c2b02c1"');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.declared VALUES ('version of 3609947865128564008', 'e3bf04185b55');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.declared VALUES ('schedules', '["e3bf04185b55", {"new_year": ["0 0 1 1 *", "Europe/Berlin", 1798882932218, []]}]');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.declared VALUES ('version of 2959212842944995665', 'e3bf04185b55');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.declared VALUES ('version of 3111796357325165976', 'e3bf04185b55');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.declared VALUES ('version of 1006045907056741116', 'e3bf04185b55');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.declared VALUES ('version of 155874071752012991', 'e3bf04185b55');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.declared VALUES ('mailbox 99f21d84744b790d689355c172e894f5', '{"began": 1798882935171, "met": 1798882935253, "since": 4611686018427387904, "validity": 1798882935, "highest": 0, "is_first": true, "after": 1}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (4, '/call1', 'state.counts.update', '78e1fef54a1550e4a06f05dffa3c002d', '78e1fef54a1550e4a06f05dffa3c002d', 'state.counts.update(key: ("begun", "acme@example.com"))', 1, 'ended', 1798882934113, 0, 0, '', 1, '{"ok":2}', '', 'state', '', '', '', '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.entries VALUES (4, '/call2', 'Clock.wait_for', '081d8e46bf424941df8ccffb1b3f8eb0', '081d8e46bf424941df8ccffb1b3f8eb0', 'Clock.wait_for(key: "confirm 2", within: Duration(ms: 3153600000000))', 2, 'started', 1798882934177, 1, 0, '', NULL, NULL, '0378211a7206a26fa296814c0c902014', '', '', '', '', '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (7, 'letter', '{}', '{}', 'Desk.letter(letter: Letter(sender: "billing@vendor.example", sender_name: "", to: [], cc: [], reply_to: [], subject: "first", date: none, text: "Hello", attachments: [], message_id: "<1@vendor.example>", references: [], is_automatic: false, is_automatic_reply: false))', '4fe2e402509eae4ac14dfb57c465da66', 1798882940330, '"f1ba532274fcfdc0728b0fabb5fb8ac8d5b34e5e"	by 	mailbox', 'done', 1, '', 1798882940422, '{"ok":null}', '', '492374d3124c5b4f96b0bc9b66310f0a', '	mailbox', '.', 0, 1, 0, 0, 0, 'e3bf04185b55', 0, '', '', '', '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (3, 'pay', '{}', '{}', 'Desk.pay(vendor: "acme@example.com", number: 1)', 'b0589e317d011f1ff84d3710cf81f5c3', 1798882932686, '1', 'done', 1, '', 1798882933334, '{"ok":"10.50 first"}', '', '8b8c5807f7e8047f795fb66170fdec36', '', '.', 0, 3, 0, 0, 0, 'e3bf04185b55', 0, '', '', '', '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (4, 'pay', '{"vendor":"acme@example.com","number":2}', '{}', 'Desk.pay(vendor: "acme@example.com", number: 2)', 'd5b8cd0e8ffbd76014fa7d9935675c8c', 1798882933961, '2', 'unfinished', 0, '', NULL, NULL, '', 'da740d9abd64f923ff0b148c9a5f3067', '', '.', 0, 0, 0, 0, 0, 'e3bf04185b55', 0, '', '', '', '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (5, 'pay', '{"vendor":"acme@example.com","number":3}', '{}', 'Desk.pay(vendor: "acme@example.com", number: 3)', 'cd12f74af4483b16e28fd46e5d4f9a98', 1798882934594, '3', 'unfinished', 0, '', NULL, NULL, '', '51dee84cf5325190b97de7e4b21bad1f', '', '.', 0, 0, 0, 0, 0, 'e3bf04185b55', 0, '', '', '', '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.events VALUES (6, 'order', '{}', '{}', 'Desk.order(body: {})', '3311cdf59644ece9e3dd3c03f82473c9', 1798882935334, '"first"	by 	webhook', 'done', 1, '', 1798882935423, '{"ok":null}', '', 'a794dab3766f3b16f588bddea42487b4', '	webhook', '.', 0, 1, 0, 0, 0, 'e3bf04185b55', 0, '', '', '', '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.keys VALUES ('cea3878a334b240469d159ff840b6434', 'pay', 3, 1798882933334, 0, 0, 'cea3878a334b240469d159ff840b6434', 'Desk');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.keys VALUES ('b80e30f879ca4ec7544afae474663577', 'order', 6, 1798882935423, 0, 0, '1f303462fe1b5048bdbe136a4f54871f', 'Desk');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.keys VALUES ('0b25c5e441cdfd227fda8e0520928705', 'letter', 7, 1798882940422, 0, 0, 'c140a87641e3d29c41c9dab001c68672', 'Desk');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (7, 'kavach-2c9eb0b0ceac47d1b26cc39442125e7779a95156', 'ended', 'e3bf04185b55', NULL, false, '', 1, 3, 1798882940424, 3000, '', false, 1798882940431);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (3, 'kavach-989dc89e9e7a9413fc1f8ef0c92a4ea5996f588c', 'ended', 'e3bf04185b55', NULL, false, '', 1, 6, 1798882933358, 3000, '', false, 1798882933378);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (4, 'kavach-29ca03e912adf2dc510808c25335586f80e1a1b7', 'waiting', 'e3bf04185b55', NULL, false, '', 1, 6, 1798882934216, 3000, '', true, 1801474934231);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (5, 'kavach-faa54f5b966681efb3247e3a3a564eea33691d27', 'waiting', 'e3bf04185b55', NULL, false, '', 1, 2, 1798882934727, 3000, '', true, 1801474934730);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.leases VALUES (6, 'kavach-05c191ec70c911336c3f5e9c9c59fa1b472abaa4', 'ended', 'e3bf04185b55', NULL, false, '', 1, 3, 1798882935425, 3000, '', false, 1798882935429);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.seen_mail VALUES ('e647e13fba1d0f70a621a13e825e70f5', 1798882935000, 0, '', 0, '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.settings VALUES ('identity', 'a9963779e4c22e35cd21508cd7dee939');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.signal_waits VALUES ('4 /call2 637bfbe2cf27e5ff69b613bd6ef33798', '637bfbe2cf27e5ff69b613bd6ef33798', 4, '/call2', 1798882934177, 4952482934177, '6caff9e6c713c84d092b9ae8f7a7462b', 1, 0);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.signals VALUES (68719476737, '59ca7519e2eb39203ed53342cf1e05d9', 1, 1798882933165, '{"value":"third"}', 1, 0, '', '');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.sources VALUES ('e3bf04185b55', '{"entry": "main", "modules": {"main": ["use std.agents\nuse std.cli\nuse std.json\nuse std.mail\n\ntype Account {\n    total: Decimal = 0\n    replies: [String] = []\n}\n\nagent Desk {\n    can Clock\n    state accounts: [String: Account]\n    state counts: [(String, String): Int]\n\n    on pay(vendor: String, number: Int) -> String once by number in turn by vendor {\n        counts.update((\"begun\", vendor), n => (n ?? 0) + 1)\n        const reply = agents.wait_for<String>(\"confirm {number}\", within: 36_500.days) ?? \"none\"\n        const account = accounts.update(vendor, old => {\n            const before = old ?? Account()\n            Account(total: before.total + 10.50, replies: before.replies + [reply])\n        })\n        \"{account.total} {account.replies.join(\",\")}\"\n    }\n    on confirm(text: String, number: Int) { agents.signal(\"confirm {number}\", text) }\n    on letter(letter: Letter) { counts.update((\"letter\", letter.subject), n => (n ?? 0) + 1) }\n    on order(body: Json) { counts.update((\"order\", \"\"), n => (n ?? 0) + 1) }\n    on new_year() at \"0 0 1 1 *\" in \"Europe/Berlin\" {}\n}\n\n/// Each argument is a send, such as `pay,acme,1` or `confirm,yes,1`. All go at once.\nfn main() ! Error {\n    const desk = Desk.start()\n    const sends = cli.args().map(arg => arg.split(\",\")).map(words => spawn {\n        const number = try json.decode<Int>(words[2])\n        if words[0] == \"pay\" { print(try desk.pay(words[1], number)) } else { try desk.confirm(words[1], number) }\n    })\n    for send in sends { try send.wait() }\n    const url = env(\"IMAP_URL\") catch _ => { return }\n    const webhooks = [\"order\": Webhook.standard(try env(\"HOOK_SECRET\"))]\n    agents.serve(desk, webhooks: webhooks, mailboxes: [\"letter\": Mailbox(url)])\n}\n"]}}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.states VALUES ('accounts efaf98171a31fa9d706a9d72c6ce334a', 'accounts', '"acme@example.com"', '{"total":10.50,"replies":["first"]}', 3);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.states VALUES ('counts 43c58561cd91c1a3574bb9a6cc34427b', 'counts', '["begun","acme@example.com"]', '2', 4);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.states VALUES ('counts 573bdd898f16bc3cf7a43674884c60bc', 'counts', '["order",""]', '1', 6);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.states VALUES ('counts e691cc7b446f60572279e94dd4e62ea6', 'counts', '["letter","first"]', '1', 7);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.store VALUES (5, 'f553f769f6b804dd3570de4e846c176af60f08dab94182c33a02c7738f97289f');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.subjects VALUES (2, 1798882932686, 'confirm text=1c6616224336f5d2 number=cea3878a334b2404');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.subjects VALUES (1, 1798882932671, 'confirm text=1a29100df994bc77 number=c3585b60b755fb13');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.subjects VALUES (3, 1798882932686, 'pay vendor=8ed33178d3f10ce8 number=cea3878a334b2404');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.subjects VALUES (4, 1798882933961, 'pay vendor=8ed33178d3f10ce8 number=4129e2a8044a57ce');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.subjects VALUES (5, 1798882934594, 'pay vendor=8ed33178d3f10ce8 number=c3585b60b755fb13');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.subjects VALUES (7, 1798882940330, 'letter letter.sender=083f0015a4f680d8 letter.subject=1c6616224336f5d2 letter.text=ad10196e1159e75d letter.message_id=c1c4b7a1c5a9de58');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (3, 1, 1, '{"began": 1798882933228, "ended": 1798882933258, "name": "state.counts.update", "failed": false, "shown": "state.counts.update(key: (\"begun\", \"acme@example.com\"))", "result": "1", "verdict": "allowed"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (3, 1, 2, '{"began": 1798882933259, "ended": 1798882933319, "name": "Clock.wait_for", "failed": false, "shown": "Clock.wait_for(key: \"confirm 1\", within: Duration(ms: 3153600000000))", "result": "[\"first\"]", "verdict": "allowed"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (3, 1, 3, '{"began": 1798882933322, "ended": 1798882933333, "name": "state.accounts.update", "failed": false, "shown": "state.accounts.update(key: \"acme@example.com\")", "result": "Account(total: 10.50, replies: [\"first\"])", "verdict": "allowed"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (4, 1, 4, '{"began": 1798882934113, "ended": 1798882934126, "name": "state.counts.update", "failed": false, "shown": "state.counts.update(key: (\"begun\", \"acme@example.com\"))", "result": "2", "verdict": "allowed"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (6, 1, 5, '{"began": 1798882935414, "ended": 1798882935422, "name": "state.counts.update", "failed": false, "shown": "state.counts.update(key: (\"order\", \"\"))", "result": "1", "verdict": "allowed"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timeline_steps OVERRIDING SYSTEM VALUE VALUES (7, 1, 6, '{"began": 1798882940416, "ended": 1798882940421, "name": "state.counts.update", "failed": false, "shown": "state.counts.update(key: (\"letter\", \"first\"))", "result": "1", "verdict": "allowed"}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (2, 'Desk-2', 'Desk.confirm(text: "first", number: 1)', 1798882932686, 1, 1798882933162, 'done', '', 0, 0, 0, 0, '', '{}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (1, 'Desk-1', 'Desk.confirm(text: "third", number: 3)', 1798882932671, 1, 1798882933182, 'done', '', 0, 0, 0, 0, '', '{}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (3, 'Desk-3', 'Desk.pay(vendor: "acme@example.com", number: 1)', 1798882932686, 1, 1798882933356, 'done', '"10.50 first"', 3, 0, 0, 0, '', '{}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (4, 'Desk-4', 'Desk.pay(vendor: "acme@example.com", number: 2)', 1798882933961, 1, NULL, 'running', '', 1, 0, 0, 0, '', '{}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (5, 'Desk-5', 'Desk.pay(vendor: "acme@example.com", number: 3)', 1798882934594, 1, NULL, 'running', '', 0, 0, 0, 0, '', '{}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (6, 'Desk-6', 'Desk.order(body: {})', 1798882935334, 1, 1798882935424, 'done', '', 1, 0, 0, 0, '	webhook', '{}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.timelines VALUES (7, 'Desk-7', 'Desk.letter(letter: Letter(sender: "billing@vendor.example", sender_name: "", to: [], cc: [], reply_to: [], subject: "first", date: none, text: "Hello", attachments: [], message_id: "<1@vendor.example>", references: [], is_automatic: false, is_automatic_reply: false))', 1798882940330, 1, 1798882940427, 'done', '', 1, 0, 0, 0, '	mailbox', '{}');
INSERT INTO kavach_desk_desk_a7ffdfc7536b.turns VALUES (4, '8bac42afbefc70c9b432248531f62ee1', 2, 1);
INSERT INTO kavach_desk_desk_a7ffdfc7536b.turns VALUES (5, '8bac42afbefc70c9b432248531f62ee1', 0, 1);
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.audit_place_seq', 1, false);
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.event_numbers', 7, true);
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.places', 1, false);
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.runs', 1, true);
SELECT pg_catalog.setval('kavach_desk_desk_a7ffdfc7536b.timeline_steps_place_seq', 6, true);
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
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.seen_mail
    ADD CONSTRAINT seen_mail_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (name);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.signal_waits
    ADD CONSTRAINT signal_waits_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.signals
    ADD CONSTRAINT signals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.sources
    ADD CONSTRAINT sources_pkey PRIMARY KEY (version);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.state_claims
    ADD CONSTRAINT state_claims_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.states
    ADD CONSTRAINT states_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.subjects
    ADD CONSTRAINT subjects_pkey PRIMARY KEY (event);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.timeline_spend
    ADD CONSTRAINT timeline_spend_pkey PRIMARY KEY (hour);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.timeline_steps
    ADD CONSTRAINT timeline_steps_pkey PRIMARY KEY (event, attempt, place);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.timelines
    ADD CONSTRAINT timelines_pkey PRIMARY KEY (id);
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.turns
    ADD CONSTRAINT turns_pkey PRIMARY KEY (event);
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
CREATE INDEX events_scheduled ON kavach_desk_desk_a7ffdfc7536b.events USING btree (token, state) WHERE (token = '	schedule'::text);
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
CREATE INDEX seen_mail_reported ON kavach_desk_desk_a7ffdfc7536b.seen_mail USING btree (reported);
CREATE INDEX signal_waits_by_event ON kavach_desk_desk_a7ffdfc7536b.signal_waits USING btree (event);
CREATE INDEX signal_waits_by_signal ON kavach_desk_desk_a7ffdfc7536b.signal_waits USING btree (key, signal, place);
CREATE INDEX signal_waits_in_order ON kavach_desk_desk_a7ffdfc7536b.signal_waits USING btree (key, place);
CREATE INDEX signals_by_state ON kavach_desk_desk_a7ffdfc7536b.signals USING btree (key, state, place);
CREATE INDEX signals_in_order ON kavach_desk_desk_a7ffdfc7536b.signals USING btree (key, place);
CREATE INDEX timelines_ended_id_idx ON kavach_desk_desk_a7ffdfc7536b.timelines USING btree (ended, id);
CREATE INDEX turns_in_order ON kavach_desk_desk_a7ffdfc7536b.turns USING btree (key, state, place);
CREATE INDEX unlogged_start_idx ON kavach_desk_desk_a7ffdfc7536b.unlogged USING btree (start);
CREATE INDEX wakes_event_idx ON kavach_desk_desk_a7ffdfc7536b.wakes USING btree (event);
CREATE TRIGGER answered AFTER UPDATE ON kavach_desk_desk_a7ffdfc7536b.requests FOR EACH ROW WHEN (((old.answer = ''::text) AND (new.answer <> ALL (ARRAY[''::text, 'expired'::text])))) EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_answer();
CREATE TRIGGER beat AFTER UPDATE ON kavach_desk_desk_a7ffdfc7536b.versions FOR EACH ROW EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_heartbeat();
CREATE TRIGGER came BEFORE INSERT ON kavach_desk_desk_a7ffdfc7536b.holders FOR EACH ROW EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_holder();
CREATE TRIGGER changed BEFORE UPDATE ON kavach_desk_desk_a7ffdfc7536b.past_calls FOR EACH ROW EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_past_call();
CREATE TRIGGER dropped AFTER DELETE ON kavach_desk_desk_a7ffdfc7536b.leases FOR EACH ROW WHEN ((old.state <> 'ended'::text)) EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_drop();
CREATE TRIGGER handed_on AFTER UPDATE OF state ON kavach_desk_desk_a7ffdfc7536b.turns FOR EACH ROW WHEN (((old.state = 0) AND (new.state = 1))) EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_answer();
CREATE TRIGGER signalled AFTER UPDATE OF signal ON kavach_desk_desk_a7ffdfc7536b.signal_waits FOR EACH ROW WHEN ((new.signal <> 0)) EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_answer();
CREATE TRIGGER went AFTER DELETE ON kavach_desk_desk_a7ffdfc7536b.holders FOR EACH ROW EXECUTE FUNCTION kavach_desk_desk_a7ffdfc7536b.on_holder();
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.leases
    ADD CONSTRAINT leases_event_fkey FOREIGN KEY (event) REFERENCES kavach_desk_desk_a7ffdfc7536b.events(id) ON DELETE CASCADE;
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.readers
    ADD CONSTRAINT readers_event_fkey FOREIGN KEY (event) REFERENCES kavach_desk_desk_a7ffdfc7536b.events(id) ON DELETE CASCADE;
ALTER TABLE ONLY kavach_desk_desk_a7ffdfc7536b.timeline_steps
    ADD CONSTRAINT timeline_steps_event_fkey FOREIGN KEY (event) REFERENCES kavach_desk_desk_a7ffdfc7536b.timelines(id) ON DELETE CASCADE;
