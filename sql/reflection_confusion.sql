-- Confusion matrix: reflection's verdict on a retrieved item against whether the reply really recommended it.
-- Only kept items go on. `share` is within one truth, so for targets it is the part that each verdict took.
-- An item that is no target may still suit the dialogue: the truth is only what one person said.
-- Of several repeats, this follows the first.
WITH judged AS (
    SELECT DISTINCT experiment, reflections AS variant_id, k, targets FROM lineages WHERE reflections IS NOT NULL
),
cells AS (
    SELECT
        j.experiment, j.variant_id, j.k,
        CASE WHEN t.item_id IS NULL THEN 'not a target' ELSE 'target' END AS truth,
        CASE keep WHEN true THEN 'kept' WHEN false THEN 'dropped' ELSE 'passed over' END AS verdict,
        count(*) AS items
    FROM judged j
    JOIN reflections r USING (variant_id)
    LEFT JOIN (SELECT DISTINCT variant_id, turn_id, item_id FROM targets) t
        ON t.variant_id = j.targets AND t.turn_id = r.turn_id AND t.item_id = r.item_id
    WHERE r.rank > 0
    GROUP BY ALL
)
SELECT *, items / sum(items) OVER (PARTITION BY variant_id, truth) AS share
FROM cells
ORDER BY experiment, k, variant_id, truth DESC, verdict;
