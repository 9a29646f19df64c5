-- Recall at 5, 10 and 20 as K, the number of items retrieved for the LLM, grows.
-- At K = 0 nothing is retrieved, so the ending and λ do not apply and are null.
--   cutoff  one cut-off in place of those three
SELECT
    experiment, board, model, mode, system, ending, l2_penalty, swept, cutoff, k, value, ci_low, ci_high, n, failed,
    variant_id, spread
FROM measures
WHERE slice = 'all' AND metric = 'recall' AND k IS NOT NULL AND task IS NULL
    AND coalesce(cutoff = getvariable('cutoff')::INT, cutoff IN (5, 10, 20))
ORDER BY experiment, board, model, system, cutoff, k, ending, l2_penalty, swept;
