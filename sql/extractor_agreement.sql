-- How far two experiments' labels agree, on the turns that both hold and neither failed to read.
-- `in_a` and `in_b` count each side's own, `agreed` those that they have in common, and `agreement` is that over
-- the mean of the two counts. The rows are:
--   turns      all turns; agreed if both sides name the same items in it
--   mentions   titles as written, whether linked or not; case, punctuation, a year and a first article are ignored
--   links      of the mentions that both found, those that a side linked; agreed if to the same item
--   items      the items of each turn, however they were written
--   attitudes  of the items that both found, those that both judged; agreed if the number is the same
--   dislikes   of the items that both found, those with an attitude below 0
-- Parameters:
--   a, b  each an experiment, or a variant_id of `mentions`; by default every two that share turns
WITH sides AS MATERIALIZED (
    FROM shared_mentions(getvariable('a')::TEXT, getvariable('b')::TEXT)
),
paired AS MATERIALIZED (
    FROM paired_items('sides')
),
written AS (
    SELECT
        pair, turn_id, regexp_replace(lower(raw_title), '^(the|an?) |\(\d{4}\)|[^\pL\pN]', '', 'g') AS words,
        bool_or(is_a) AS in_a, bool_or(NOT is_a) AS in_b,
        max(item_id) FILTER (is_a) AS item_a, max(item_id) FILTER (NOT is_a) AS item_b
    FROM sides
    WHERE raw_title IS NOT NULL
    GROUP BY pair, turn_id, words
),
cases(place, what, pair, in_a, in_b, is_same) AS (
    SELECT 1, 'turns', pair, true, true, bool_and(in_a = in_b) IS NOT false
    FROM (SELECT DISTINCT pair, turn_id FROM sides) LEFT JOIN paired USING (pair, turn_id) GROUP BY pair, turn_id
    UNION ALL
    SELECT 2, 'mentions', pair, in_a, in_b, true FROM written
    UNION ALL
    SELECT 3, 'links', pair, item_a IS NOT NULL, item_b IS NOT NULL, item_a = item_b FROM written WHERE in_a AND in_b
    UNION ALL
    SELECT 4, 'items', pair, in_a, in_b, true FROM paired
    UNION ALL
    SELECT 5, 'attitudes', pair, true, true, attitude_a = attitude_b FROM paired WHERE attitude_a + attitude_b IS NOT NULL
    UNION ALL
    SELECT 6, 'dislikes', pair, attitude_a < 0, attitude_b < 0, true FROM paired WHERE in_a AND in_b
)
SELECT
    pair.a, pair.b, what, count(*) FILTER (c.in_a) AS in_a, count(*) FILTER (c.in_b) AS in_b,
    count(*) FILTER (c.in_a AND c.in_b AND is_same) AS agreed,
    2 * agreed / nullif(count(*) FILTER (c.in_a) + count(*) FILTER (c.in_b), 0) AS agreement
FROM cases c
GROUP BY pair, place, what
ORDER BY pair, place;
