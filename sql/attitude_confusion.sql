-- Confusion matrix: the attitude that a model read from the seeker's words, against ReDial's own liked label.
-- An item counts once a dialogue, by the last attitude that was read. `share` is within one label.
WITH read AS (
    SELECT m.experiment, m.variant_id, m.extractor, t.dialogue_id, m.item_id, arg_max(attitude, t.position) AS attitude
    FROM mentions m
    JOIN turns t USING (experiment, turn_id)
    WHERE t.is_seeker AND attitude IS NOT NULL
    GROUP BY ALL
),
cells AS (
    SELECT
        experiment, r.variant_id, extractor,
        CASE liked WHEN true THEN 'liked' WHEN false THEN 'disliked' ELSE 'did not say' END AS label,
        attitude, count(*) AS items
    FROM read r
    JOIN (SELECT DISTINCT * EXCLUDE (variant_id) FROM liked_labels) USING (experiment, dialogue_id, item_id)
    GROUP BY ALL
)
SELECT *, items / sum(items) OVER (PARTITION BY variant_id, extractor, label) AS share
FROM cells
ORDER BY experiment, variant_id, extractor, label DESC, attitude;
