-- The listed titles that match no known item, and those that are real but outside the catalogue.
-- An unmatched title was invented, or is real and missing from `items`: read `commonest` to tell which.
-- Of several repeats, this follows the first.
WITH titles AS (
    SELECT
        variant_id AS recommendations, CASE WHEN item_id IS NULL THEN title END AS unknown_title,
        count(*) AS times, count(*) FILTER (item_id IS NOT NULL AND NOT in_catalog) AS outside
    FROM recommendations
    WHERE rank > 0
    GROUP BY ALL
),
totals AS (
    SELECT
        recommendations, sum(times)::INT AS titles,
        coalesce(sum(times) FILTER (unknown_title IS NOT NULL), 0) / sum(times) AS unmatched,
        sum(outside) / sum(times) AS outside_catalog,
        array_to_string(min_by(unknown_title, (-times, unknown_title), 3) FILTER (unknown_title IS NOT NULL), '; ')
            AS commonest
    FROM titles
    GROUP BY recommendations
)
SELECT experiment, variant_id, model, titles, unmatched, outside_catalog, commonest
FROM lineages JOIN totals USING (recommendations)
WHERE blends IS NULL
ORDER BY experiment, variant_id;
