-- How far the top of each final list leans to popular items, and how much of the catalogue it ever shows.
-- The head is the most liked tenth of the catalogue. `targets_in_head` is what people's own replies do on the
-- same turns, so a system with a higher `in_head` leans further than they do. Only catalogue items count.
-- Of several repeats, this follows the first.
--   cutoff  by default 10
WITH shelf AS (
    SELECT
        variant_id AS catalog, item_id, likes, count(*) OVER (PARTITION BY variant_id) AS size,
        row_number() OVER (PARTITION BY variant_id ORDER BY likes DESC, item_id) <= ceil(size / 10) AS is_head
    FROM catalog
),
shown AS (
    SELECT variant_id, item_id, count(*) AS times
    FROM rankings
    WHERE rank BETWEEN 1 AND coalesce(getvariable('cutoff')::INT, 10)
    GROUP BY ALL
),
replies AS (
    SELECT l.queries, l.targets, l.catalog, avg(is_head::INT) AS targets_in_head
    FROM (SELECT DISTINCT queries, targets, catalog FROM lineages) l
    JOIN queries q ON q.variant_id = l.queries
    JOIN targets t ON t.variant_id = l.targets AND t.turn_id = q.turn_id
    JOIN shelf USING (catalog, item_id)
    GROUP BY ALL
)
SELECT
    experiment, protocol, turn_set, variant_id, weighted_avg(likes, times) AS mean_likes,
    weighted_avg(is_head::INT, times) AS in_head, targets_in_head,
    count(*) AS distinct_items, count(*) / max(size) AS coverage
FROM shown
JOIN lineages USING (variant_id)
JOIN shelf USING (catalog, item_id)
LEFT JOIN replies USING (queries, targets, catalog)
GROUP BY experiment, protocol, turn_set, variant_id, targets_in_head
ORDER BY experiment, protocol, turn_set, variant_id;
