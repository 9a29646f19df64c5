-- Each variant minus a baseline on the same turns, with a 95% interval and a two-sided p-value.
-- The p-values are not corrected for the number of rows, nor for the leader's having been picked by its result.
--   baseline  a system or a variant_id; by default the leader of each board
--   measure   such as ndcg@20; by default each task's headline measures
--   slice     by default all
WITH chosen AS (
    FROM measures
    WHERE slice = coalesce(getvariable('slice'), 'all')
        AND coalesce(measure = lower(getvariable('measure')), is_headline)
),
baselines AS (
    FROM chosen
    QUALIFY coalesce(
        getvariable('baseline') IN (system, variant_id),
        row_number() OVER (PARTITION BY experiment, board, measure ORDER BY value DESC, variant_id) = 1
    )
)
SELECT
    experiment, board, measure, a.variant_id, b.variant_id AS baseline, a.value - b.value AS difference,
    unnest(bootstrap_test(draws_less(a.draws, b.draws), dialogues)), n, dialogues
FROM chosen a
JOIN baselines b USING (experiment, board, measure, n, dialogues)
WHERE a.variant_id <> b.variant_id
ORDER BY experiment, board, measure, baseline, difference DESC, a.variant_id;
