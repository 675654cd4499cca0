-- How a cluster holds `held` limits. `gate/rooms.py` says what a room is.

-- A call's place in a room. It waits, then `is_given` room, and has a `ticket` once a worker has come to use that.
-- A ticket belongs to the worker and not to the attempt, since a call's thread can outlast its event.
CREATE TABLE seats (
    place bigint PRIMARY KEY DEFAULT nextval('places'), event bigint NOT NULL, step text NOT NULL,
    total text NOT NULL, key text NOT NULL, shown text NOT NULL, most bigint NOT NULL,
    is_given boolean NOT NULL DEFAULT false, ticket bigint,
    due bigint  -- when it is taken away, unless its event comes or its worker is heard from
);
CREATE INDEX ON seats (total, key, place) WHERE NOT is_given;
CREATE INDEX ON seats (total, key) WHERE is_given;
CREATE INDEX ON seats (event, step);

CREATE VIEW rooms AS
    SELECT total || ' ' || key AS id, total, min(shown) AS key,
        count(*) FILTER (WHERE is_given) AS used, count(*) FILTER (WHERE NOT is_given) AS waiting
    FROM seats s
    WHERE is_given OR EXISTS (SELECT FROM leases l WHERE l.event = s.event AND l.state NOT IN ('ended', 'stopped'))
    GROUP BY s.total, s.key;

CREATE FUNCTION seat_patience() RETURNS bigint LANGUAGE sql
    RETURN (SELECT coalesce(max(patience), 10000) FROM versions);

-- Gives what room there is to the first in line, and wakes their events. The room must be locked.
CREATE FUNCTION fill_room(name text, by text, asker bigint) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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

-- Joins the line of each room in turn, or goes on from where an earlier attempt got to. Gives 0 once the call has
-- all of them, and otherwise its number in a line, counted up to `far`. Null if the attempt has been replaced.
CREATE FUNCTION take_seats(number bigint, held bigint, call text, mine bigint, wanted json, far bigint) RETURNS bigint
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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

-- Gives back the seats with this ticket. The attempt that has the event also gives up the call's places in lines.
CREATE FUNCTION leave_seats(number bigint, held bigint, call text, mine bigint) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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

-- Whether someone still counts on a seat: its worker, whose run is the high bits of its ticket, or else its call,
-- which is in the line of a further room.
CREATE FUNCTION is_attended(seat seats) RETURNS boolean LANGUAGE sql
    RETURN CASE WHEN seat.ticket IS NULL THEN EXISTS (
        SELECT FROM seats s WHERE s.event = seat.event AND s.step = seat.step AND s.place > seat.place AND s.ticket IS NULL
    ) ELSE EXISTS (
        SELECT FROM versions v WHERE v.run = seat.ticket >> 36 AND time_left(v.renewed, v.patience) > 0
    ) END;

-- At each heartbeat of any worker, takes back the seats of dead workers, and of events that did not come. A worker
-- first gets half a heartbeat more, since after an outage all of them look dead. It waits for no lock.
CREATE FUNCTION on_heartbeat() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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
CREATE TRIGGER beat AFTER UPDATE ON versions FOR EACH ROW EXECUTE FUNCTION on_heartbeat();
