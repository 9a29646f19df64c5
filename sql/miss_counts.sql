-- How many targets each variant found, and how many each of its steps lost.
-- `misses` defines the outcomes. `share` weighs targets as recall does, so the share that was found is the recall.
--   cutoff  by default 10
WITH chosen AS (
    FROM lineages
)
SELECT
    experiment, variant_id, outcome, stage, count(*) AS targets,
    sum(weight) / sum(sum(weight)) OVER (PARTITION BY variant_id) AS share
FROM outcomes(chosen, coalesce(getvariable('cutoff')::INT, 10))
GROUP BY experiment, variant_id, outcome, stage
ORDER BY experiment, variant_id, outcome <> 'found', targets DESC, outcome, stage;
