-- What changed between an experiment's last two extractions.
-- One row per item that a turn gained or lost, or whose attitude moved. A turn whose extraction failed, or that
-- has left the data, is marked so and not as a plain loss.
WITH present AS (
    SELECT m.* FROM mentions m SEMI JOIN earlier_mentions USING (variant_id)
),
sides AS (
    SELECT experiment AS pair, turn_id, item_id, attitude, extractor, true AS is_a FROM earlier_mentions
    UNION ALL
    SELECT experiment, turn_id, item_id, attitude, extractor, false FROM present
),
paired AS (
    SELECT pair AS experiment, * FROM paired_items('sides') WHERE differs
)
SELECT
    experiment, turn_id,
    CASE
        WHEN in_a AND in_b THEN 'attitude'
        WHEN in_b THEN 'added'
        WHEN t.position IS NULL THEN 'turn removed'
        WHEN (experiment, turn_id) IN (SELECT (experiment, turn_id) FROM present WHERE status <> 'ok') THEN 'failed'
        ELSE 'removed'
    END AS change,
    item_id, i.title, attitude_a AS attitude_before, attitude_b AS attitude_after,
    extractor_a AS extractor_before, extractor_b AS extractor_after, t.text
FROM paired
LEFT JOIN turns t USING (experiment, turn_id)
LEFT JOIN items i USING (experiment, item_id)
ORDER BY experiment, turn_id, item_id;
