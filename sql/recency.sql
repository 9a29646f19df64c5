-- Recall on turns whose targets came out up to a year, against turns with a later one.
-- A turn is `recent` if any of its targets came out after the year; one with no known year is left out.
-- Since the year is free, the 95% interval is not the stored bootstrap: it is Student's, clustered by dialogue.
--   year    by default the experiment's recency_year, or 2020
--   cutoff  by default 10
WITH newest AS (
    -- He et al.'s protocols score each target by itself, as `turn#position`.
    SELECT variant_id AS targets, unnest([turn_id, turn_id || '#' || position]) AS subject_id, year FROM targets
),
scored AS (
    SELECT
        l.*, coalesce(getvariable('year')::INT, (v.settings ->> '$.metrics.recency_year')::INT, 2020) AS split_year
    FROM lineages l JOIN variants v USING (variant_id)
),
dialogues AS (
    SELECT
        variant_id, CASE WHEN year > split_year THEN 'recent' ELSE 'older' END AS slice, dialogue_id,
        sum(value) AS total, count(*) AS units
    FROM scores s
    JOIN scored USING (variant_id)
    JOIN (SELECT targets, subject_id, max(year) AS year FROM newest GROUP BY ALL) USING (targets, subject_id)
    WHERE metric = 'recall' AND cutoff = coalesce(getvariable('cutoff')::INT, 10) AND year IS NOT NULL
    GROUP BY ALL
),
means AS (
    SELECT variant_id, slice, sum(total) / sum(units) AS value, sum(units)::INT AS n FROM dialogues GROUP BY ALL
),
margins AS (
    SELECT
        variant_id, slice, value, n, nullif(count(*) - 1, 0) AS df,
        student_t(df) * stddev_samp(total - value * units) * sqrt(count(*)) / n AS margin
    FROM dialogues JOIN means USING (variant_id, slice)
    GROUP BY variant_id, slice, value, n
)
SELECT
    experiment, protocol, turn_set, variant_id, model, mode, split_year AS year, slice,
    'recall@' || coalesce(getvariable('cutoff')::INT, 10) AS measure, value,
    if(margin > value, 0, value - margin) AS ci_low, if(margin > 1 - value, 1, value + margin) AS ci_high, n
FROM margins JOIN scored USING (variant_id)
ORDER BY experiment, protocol, turn_set, variant_id, slice;
