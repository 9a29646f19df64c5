-- The share of outputs that got each of the judge's written grades, as in MemInsight's Table 5.
-- `grade` runs from 1, the worst. It is null for outputs that got none, so the shares of a measure add up to 1.
-- Repeats are pooled: each one's outputs count.
WITH judged AS (
    SELECT
        v.experiment, v.variant_id, j.metric AS measure, score,
        (s.settings -> 'judgements' -> 'config' -> 'criteria' -> j.metric ->> 'grades')::INT AS highest
    FROM variants v
    JOIN variants s ON first_repeat(s.variant_id, s.repeat) = v.upstream['judgements']
    JOIN judgements j ON j.variant_id = s.variant_id
    WHERE v.upstream['metrics'] = v.variant_id
),
scales AS (
    SELECT
        experiment, variant_id, measure, list(score) AS scores,
        unnest(generate_series(1, coalesce(max(highest), max(score))) || if(count(score) < count(*), [NULL], [])) AS grade
    FROM judged
    GROUP BY experiment, variant_id, measure
)
SELECT
    experiment, variant_id, measure, grade,
    len(list_filter(scores, lambda score: score IS NOT DISTINCT FROM grade)) AS outputs, outputs / len(scores) AS share
FROM scales
ORDER BY experiment, measure, variant_id, grade;
