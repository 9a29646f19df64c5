-- Variants from best to worst, with 95% bootstrap intervals.
-- Places are given within a board: the variants that were scored on the same turns, labels and protocol.
-- With repeats, `value` is their mean and `spread` their standard deviation.
--   measure  such as ndcg@20; by default each task's headline measures
--   slice    by default all
SELECT
    experiment, board, measure,
    rank() OVER (PARTITION BY experiment, board, measure ORDER BY value DESC) AS place,
    variant_id, system, model, mode, k, value, ci_low, ci_high, n, failed, swept, repeats, spread
FROM measures
WHERE slice = coalesce(getvariable('slice'), 'all')
    AND coalesce(measure = lower(getvariable('measure')), is_headline)
ORDER BY experiment, board, cutoff IS NULL, measure, place, variant_id;
