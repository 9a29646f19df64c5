-- The items on which two experiments' labels differ, in the turns that both hold and neither failed to read.
-- An attitude that only one side has judged is no difference, unless it is a dislike.
--   a, b  each an experiment, or a variant_id of `mentions`; by default every two that share turns
WITH sides AS MATERIALIZED (
    FROM shared_mentions(getvariable('a')::TEXT, getvariable('b')::TEXT)
)
SELECT
    pair.a, pair.b, turn_id,
    CASE WHEN in_a AND in_b THEN 'attitude' WHEN in_a THEN 'only a' ELSE 'only b' END AS difference,
    item_id, title, year, raw_title, attitude_a, attitude_b, extractor_a, extractor_b, text
FROM paired_items('sides')
JOIN sides USING (pair, turn_id, item_id)
WHERE differs AND (in_a <> in_b OR attitude_a <> attitude_b OR least(attitude_a, attitude_b) < 0)
QUALIFY row_number() OVER (PARTITION BY pair, turn_id, item_id ORDER BY is_a DESC, raw_title) = 1
ORDER BY pair, turn_id, item_id;
