-- Recall on turns whose dialogue has named an item, against turns where it has named none.
-- `gain` is over the same model's zero-shot prompt on the same turns.
--   cutoff  by default 10
WITH chosen AS (
    FROM measures
    WHERE slice IN ('with_mentions', 'no_mentions') AND metric = 'recall'
        AND cutoff = coalesce(getvariable('cutoff')::INT, 10)
)
SELECT
    a.experiment, a.board, a.variant_id, a.model, a.mode, a.slice, a.measure, a.value, a.ci_low, a.ci_high, a.n,
    a.value - b.value AS gain
FROM chosen a
LEFT JOIN (FROM chosen WHERE system = 'zero_shot') b
    ON (a.experiment, a.board, a.model, a.slice) = (b.experiment, b.board, b.model, b.slice)
    AND belongs_to(b.swept, a.swept)
ORDER BY a.experiment, a.board, a.variant_id, a.slice DESC;
