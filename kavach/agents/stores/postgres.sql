-- One agent's store, made in a schema of its own. The first part has the rows that a SQLite store has.

CREATE TABLE store (format integer NOT NULL, key text NOT NULL);

CREATE FUNCTION now_ms() RETURNS bigint LANGUAGE sql
    RETURN floor(extract(epoch FROM clock_timestamp()) * 1000);

-- An index entry holds under 3 KB, so a text of the user's is unique by its hash.
CREATE FUNCTION hashed(words text) RETURNS bytea LANGUAGE sql IMMUTABLE
    RETURN sha256(decode(replace(words, E'\\', E'\\\\'), 'escape'));

CREATE TABLE settings (name text COLLATE "C" PRIMARY KEY, value text NOT NULL);

CREATE TABLE events (
    id bigint PRIMARY KEY, handler text NOT NULL, arguments text NOT NULL, parameters text NOT NULL,
    shown text NOT NULL, digest text NOT NULL, began bigint NOT NULL, once text, state text NOT NULL,
    strikes bigint NOT NULL, note text NOT NULL, ended bigint, result text, ended_by text NOT NULL
);
CREATE INDEX ON events USING hash (once);
CREATE INDEX ON events (ended) WHERE ended IS NOT NULL;
CREATE INDEX ON events (state) WHERE state <> 'done';

CREATE TABLE entries (
    event bigint, key text COLLATE "C", name text NOT NULL, digest text NOT NULL, exact text NOT NULL,
    shown text NOT NULL, number bigint NOT NULL, state text NOT NULL, at bigint NOT NULL, attempts bigint NOT NULL,
    requests bigint NOT NULL, doubt text NOT NULL, turn bigint, outcome text, PRIMARY KEY (event, key)
);

CREATE TABLE charges (
    id bigint PRIMARY KEY, event bigint NOT NULL, total text NOT NULL, key text NOT NULL, at bigint NOT NULL,
    amount text NOT NULL, calls bigint NOT NULL,
    value numeric GENERATED ALWAYS AS (amount::numeric) STORED,
    bucket bytea GENERATED ALWAYS AS (hashed(total) || hashed(key)) STORED
);
CREATE INDEX ON charges (event) WHERE event <> 0;
CREATE INDEX ON charges (bucket, at) WHERE event = 0;

CREATE TABLE requests (
    id text COLLATE "C" PRIMARY KEY, event bigint NOT NULL, key text NOT NULL, purpose text NOT NULL,
    agent text NOT NULL, call text NOT NULL, role text NOT NULL, why text NOT NULL, asked bigint NOT NULL,
    until bigint NOT NULL, answer text NOT NULL, who text NOT NULL, reason text NOT NULL
);
CREATE INDEX ON requests (event);
CREATE INDEX ON requests (answer);

-- The audit entries of calls in flight. Here `start` is the event.
CREATE TABLE unlogged (id bigint PRIMARY KEY, start bigint NOT NULL, fields text NOT NULL);
CREATE INDEX ON unlogged (start);

CREATE TABLE said (conversation text COLLATE "C" NOT NULL, position bigint NOT NULL, message text NOT NULL);
CREATE UNIQUE INDEX ON said (hashed(conversation), position);
CREATE INDEX ON said USING hash (conversation);
ALTER TABLE said REPLICA IDENTITY FULL;

-- Each run that wants a conversation has a row, and the turn is that of the lowest `place`.
CREATE TABLE holders (token text COLLATE "C" PRIMARY KEY, conversation text NOT NULL, event bigint NOT NULL, place bigint);
CREATE INDEX ON holders USING hash (conversation);
CREATE INDEX ON holders (event);

CREATE TABLE notes (name text COLLATE "C" NOT NULL, text text NOT NULL);
CREATE UNIQUE INDEX ON notes (hashed(name));
CREATE INDEX ON notes USING hash (name);
ALTER TABLE notes REPLICA IDENTITY FULL;

-- Runs statements, each with its values as `$1`. A commit is then one message: a client that freezes holds no lock,
-- and no value is in the text that the server logs when a statement fails.
CREATE FUNCTION apply(steps json) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE step json;
BEGIN
    FOR step IN SELECT json_array_elements(steps) LOOP
        EXECUTE step->>0 USING step->1;
    END LOOP;
END $$;

-- The rest is for a cluster.

CREATE SEQUENCE event_numbers;
CREATE SEQUENCE runs;
CREATE SEQUENCE places;

CREATE TABLE audit (id bigint PRIMARY KEY, fields text NOT NULL, place bigint GENERATED ALWAYS AS IDENTITY UNIQUE);

-- Who may write an event. `state` is queued, running, waiting, sleeping, stopped or ended.
CREATE TABLE leases (
    event bigint PRIMARY KEY REFERENCES events ON DELETE CASCADE, workflow text NOT NULL UNIQUE, state text NOT NULL,
    version text NOT NULL, sender bigint, streams boolean NOT NULL DEFAULT false, trace text NOT NULL DEFAULT '',
    fence bigint NOT NULL DEFAULT 0, commits bigint NOT NULL DEFAULT 0,
    renewed bigint NOT NULL DEFAULT 0, patience bigint NOT NULL DEFAULT 0, why text NOT NULL DEFAULT '',
    parked boolean NOT NULL DEFAULT false, due bigint NOT NULL DEFAULT now_ms()  -- when an attempt should come
);
CREATE INDEX ON leases (sender) WHERE sender IS NOT NULL;
CREATE INDEX ON leases (due) WHERE state <> 'ended';

-- The keys of dropped events. Another agent's send that is replayed must not take one for a send that never arrived.
CREATE TABLE dropped (workflow text PRIMARY KEY, event bigint NOT NULL, at bigint NOT NULL);

-- Signals that Temporal has yet to get. Each is committed with its cause, so none is lost between the two servers.
CREATE TABLE wakes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, event bigint NOT NULL, workflow text NOT NULL,
    tried bigint NOT NULL DEFAULT 0
);
CREATE INDEX ON wakes (event);

-- The events of other agents that wait for one of these.
CREATE TABLE waiters (event bigint, store text, waiter bigint, PRIMARY KEY (event, store, waiter));

-- Model requests under way. Each has a charge with its id, which counts once its attempt is gone.
CREATE TABLE holds (
    id bigint PRIMARY KEY, event bigint NOT NULL, total text NOT NULL, key text NOT NULL, most text NOT NULL
);

-- Which versions of the program have a worker.
CREATE TABLE versions (run bigint PRIMARY KEY, version text NOT NULL, renewed bigint NOT NULL, patience bigint NOT NULL);

-- What events say to the clients that follow them.
CREATE UNLOGGED TABLE news (
    id bigint PRIMARY KEY, event bigint NOT NULL, pieces text NOT NULL, place bigint NOT NULL DEFAULT nextval('places')
);
CREATE INDEX ON news (event, place);

-- How long a lease has left. Nobody could renew one while the server was down, so its start counts as a renewal.
CREATE FUNCTION time_left(renewed bigint, patience bigint) RETURNS bigint LANGUAGE sql
    RETURN greatest(renewed, (extract(epoch FROM pg_postmaster_start_time()) * 1000)::bigint) + patience - now_ms();

CREATE FUNCTION take_lock(name text) RETURNS void LANGUAGE sql SET search_path FROM CURRENT
    RETURN pg_advisory_xact_lock(hashtextextended(current_schema() || ' ' || name, 0));

CREATE FUNCTION wake(number bigint) RETURNS void LANGUAGE sql BEGIN ATOMIC
    INSERT INTO wakes (event, workflow) SELECT event, workflow FROM leases WHERE event = number;
END;

CREATE FUNCTION on_answer() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM wake(NEW.event);
    RETURN NULL;
END $$;
CREATE TRIGGER answered AFTER UPDATE ON requests FOR EACH ROW
    WHEN (OLD.answer = '' AND NEW.answer IN ('approved', 'denied')) EXECUTE FUNCTION on_answer();

-- The lock makes places commit in their order, and lets a run that leaves see each run that has come.
CREATE FUNCTION on_holder() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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
CREATE TRIGGER came BEFORE INSERT ON holders FOR EACH ROW EXECUTE FUNCTION on_holder();
CREATE TRIGGER went AFTER DELETE ON holders FOR EACH ROW EXECUTE FUNCTION on_holder();

-- What an attempt had in flight was cut off.
CREATE FUNCTION cut_off(number bigint) RETURNS void LANGUAGE sql BEGIN ATOMIC
    DELETE FROM holds WHERE event = number;
    WITH open AS (DELETE FROM unlogged WHERE start = number RETURNING id, fields)
    INSERT INTO audit (id, fields) SELECT id, fields FROM open ORDER BY id;
END;

-- An event has ended, stopped or been dropped, so nobody need wait for it.
CREATE FUNCTION let_go(number bigint) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE other waiters;
BEGIN
    DELETE FROM holders WHERE event = number;
    FOR other IN DELETE FROM waiters WHERE event = number RETURNING * LOOP
        IF to_regnamespace(other.store) IS NOT NULL THEN
            EXECUTE format('SELECT %I.wake($1)', other.store) USING other.waiter;
        END IF;
    END LOOP;
END $$;

CREATE FUNCTION on_drop() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM cut_off(OLD.event), let_go(OLD.event);
    INSERT INTO wakes (event, workflow) VALUES (OLD.event, OLD.workflow);  -- which then ends
    RETURN NULL;
END $$;
CREATE TRIGGER dropped AFTER DELETE ON leases FOR EACH ROW WHEN (OLD.state <> 'ended') EXECUTE FUNCTION on_drop();

-- Begins an attempt, and gives its fence. Or gives the time to `wait`, the `version` that should try, or nothing.
CREATE FUNCTION claim(
    number bigint, mine text, patience_ms bigint, may_replace boolean, OUT fence bigint, OUT wait bigint,
    OUT version text, OUT streams boolean, OUT trace text, OUT parked boolean, OUT identity text
) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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

-- An attempt's commit. One that is sent twice is made once. False if the attempt has been replaced.
CREATE FUNCTION apply_as(number bigint, held bigint, serial bigint, mine text, steps json) RETURNS boolean
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE made bigint;
BEGIN
    SELECT commits INTO made FROM leases WHERE event = number AND fence = held AND state = 'running' FOR UPDATE;
    IF made < serial THEN
        UPDATE leases SET commits = serial, version = mine, renewed = now_ms() WHERE event = number;
        PERFORM apply(steps);
    END IF;
    RETURN made IS NOT NULL;
END $$;

CREATE FUNCTION finish(number bigint, held bigint, how text, words text, rested boolean, wait_ms bigint) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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
