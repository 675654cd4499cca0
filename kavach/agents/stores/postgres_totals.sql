-- How a cluster adds up its totals. This file runs again whenever a store is upgraded.

-- A rolling total, which nobody else may judge until this transaction ends. It adds up at most 2,000 rows: past
-- that, the charges in each thousandth of the window become one, with the time of the last.
CREATE OR REPLACE FUNCTION weigh(
    name text, by text, span bigint,
    OUT moment bigint, OUT counted numeric, OUT answered bigint, OUT under_way bigint, OUT held numeric
) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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
