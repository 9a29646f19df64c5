-- Setting two sets of labels side by side.

-- One row per turn and item that either side names. `sides` names a table of both sides' mentions, in which
-- `pair` says which comparison a row belongs to, and `is_a` which side.
CREATE MACRO paired_items(sides) AS TABLE
SELECT
    pair, turn_id, item_id, bool_or(is_a) AS in_a, bool_or(NOT is_a) AS in_b,
    max(attitude) FILTER (is_a) AS attitude_a, max(attitude) FILTER (NOT is_a) AS attitude_b,
    max(extractor) FILTER (is_a) AS extractor_a, max(extractor) FILTER (NOT is_a) AS extractor_b,
    in_a <> in_b OR attitude_a IS DISTINCT FROM attitude_b AS differs
FROM query_table(sides)
WHERE item_id IS NOT NULL
GROUP BY pair, turn_id, item_id;

-- Both sides' mentions in the turns that they hold with the same text, and that neither failed to read. A turn in
-- which a side found nothing has one row of nulls. Without `a` and `b`, every two sets of labels make a pair.
-- An item goes by its IMDb id if both catalogues have such ids, since their own ids may differ.
CREATE MACRO shared_mentions(a, b) AS TABLE
WITH sets AS (
    SELECT DISTINCT
        experiment, upstream['mentions'] AS mentions_id, upstream['turns'] AS turns_id, upstream['items'] AS items_id,
        items_id IN (SELECT variant_id FROM items WHERE imdb_id IS NOT NULL) AS has_imdb
    FROM variants
    WHERE upstream['catalog'] = variant_id AND upstream['mentions'] IS NOT NULL
),
sides AS (
    SELECT {a: x.mentions_id, b: y.mentions_id} AS pair, x.has_imdb AND y.has_imdb AS by_imdb, is_a, unnest(if(is_a, x, y))
    FROM sets x, sets y, (VALUES (true), (false)) side(is_a)
    WHERE coalesce(a IN (x.experiment, x.mentions_id), true) AND coalesce(b IN (y.experiment, y.mentions_id), true)
        AND if(a IS NOT DISTINCT FROM b, x.mentions_id < y.mentions_id, x.mentions_id <> y.mentions_id)
)
SELECT
    pair, is_a, t.turn_id, t.text, m.raw_title, m.attitude, m.extractor, i.title, i.year,
    coalesce(if(by_imdb, i.imdb_id, NULL), m.item_id) AS item_id
FROM sides
JOIN turns t ON t.variant_id = turns_id
LEFT JOIN mentions m ON m.variant_id = mentions_id AND m.turn_id = t.turn_id
LEFT JOIN items i ON i.variant_id = items_id AND i.item_id = m.item_id
WINDOW turn AS (PARTITION BY pair, t.turn_id, t.text)
QUALIFY bool_or(is_a) OVER turn AND bool_or(NOT is_a) OVER turn
    AND bool_and(m.status IS NULL OR m.status = 'ok') OVER turn;
