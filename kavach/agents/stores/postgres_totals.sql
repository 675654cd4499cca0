-- How a cluster adds up its totals. This file runs again whenever a store is upgraded.

-- Keeps a tally to about 2,000 rows a tier. In a tier with over 1,000, the charges in each thousandth of its span become
-- one, with the time of the last. A charge is in the shortest of the `tiers` that it has not left.
CREATE OR REPLACE FUNCTION tidy(name text, by text, tiers bigint[], moment bigint) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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

-- A rolling total over some tallies, which nobody else may judge until this transaction ends.
CREATE OR REPLACE FUNCTION weigh(
    lock text, names text[], tiers bigint[], by text, span bigint, OUT moment bigint,
    OUT counted numeric, OUT answered bigint, OUT written numeric, OUT under_way bigint, OUT held numeric
) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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
