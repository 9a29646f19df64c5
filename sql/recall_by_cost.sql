-- Each variant's recall beside what its lists cost: all the distinct requests behind them, cached or not.
-- A request that variants share counts in each. The labels, which all variants need alike, count in none.
-- A blend also bears the requests for the validation turns that taught its weights.
-- With repeats, the recall is their mean and the cost is the first one's. The cost is null where a model's price is
-- unknown. Requests and tokens are null too for lists that were made elsewhere: outside rankings and recorded replies.
--   cutoff  by default 10
WITH own AS (
    SELECT b.*
    FROM stages_behind b
    JOIN lineages l USING (variant_id)
    JOIN stages labels ON labels.variant_id = l.targets AND labels.stage = 'targets'
    WHERE labels.upstream[b.stage] IS DISTINCT FROM stage_variant
),
calls AS (
    SELECT DISTINCT ON (o.variant_id, request_key) o.variant_id, status, prompt_tokens, completion_tokens, cost_usd
    FROM own o JOIN llm_calls c ON c.variant_id = stage_variant AND c.stage = o.stage
    ORDER BY status <> 'ok'
),
spent AS (
    SELECT
        variant_id, count(status) AS requests,
        coalesce(sum(prompt_tokens), 0)::BIGINT + coalesce(sum(completion_tokens), 0)::BIGINT AS tokens,
        CASE WHEN count(*) FILTER (status = 'ok' AND cost_usd IS NULL) = 0 THEN coalesce(sum(cost_usd), 0) END AS cost_usd
    FROM lineages
    LEFT JOIN calls USING (variant_id)
    WHERE recommendations IS NULL
        OR recommendations IN (SELECT variant_id FROM llm_calls WHERE stage = 'recommendations')
    GROUP BY variant_id
)
SELECT experiment, board, variant_id, measure, value, ci_low, ci_high, n, requests, tokens, cost_usd
FROM measures
SEMI JOIN lineages USING (variant_id)
LEFT JOIN spent USING (variant_id)
WHERE slice = 'all' AND metric = 'recall' AND cutoff = coalesce(getvariable('cutoff')::INT, 10)
ORDER BY experiment, board, tokens, variant_id;
