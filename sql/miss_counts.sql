-- How many targets each variant found, and how many each of its steps lost.
-- `misses` defines the outcomes. `share` weighs targets as recall does, so the share that was found is the recall.
-- Repeats are pooled: a target counts once in each.
--   cutoff  by default 10
WITH chosen AS (
    FROM repeat_lineages
)
SELECT
    experiment, scored_as AS variant_id, outcome, stage, count(*) AS targets,
    sum(weight) / sum(sum(weight)) OVER (PARTITION BY scored_as) AS share
FROM outcomes(chosen, coalesce(getvariable('cutoff')::INT, 10))
JOIN chosen USING (experiment, variant_id)
GROUP BY experiment, scored_as, outcome, stage
ORDER BY experiment, scored_as, outcome <> 'found', targets DESC, outcome, stage;
