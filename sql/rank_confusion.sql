-- Confusion matrix: an item's rank in the retrieved list against its final rank, with and without reranking.
-- `retrieval_rank` is its place in the list that the prompt showed, so after any reflection. A null `final_rank`
-- means that the model left it out. The shares of one retrieval rank add up to 1.
-- Of several repeats, this follows the first.
--   k  a K, or all; by default the experiment's K nearest to 20
WITH chosen AS (
    FROM lineages
    WHERE k > 0 AND blends IS NULL AND coalesce(getvariable('k')::TEXT IN ('all', k::TEXT), at_main_k)
),
-- Where no system stops before the rerank, the list that went into it stands in.
unreranked AS (
    SELECT * REPLACE (NULL::TEXT AS reranks)
    FROM chosen
    WHERE reranks IS NULL OR recommendations NOT IN (SELECT recommendations FROM chosen WHERE reranks IS NULL)
),
reranking AS (
    FROM chosen WHERE reranks IS NOT NULL
),
cells AS (
    SELECT variant_id, reranked, retrieval_rank, final_rank, count(*) AS items
    FROM (
        SELECT *, false AS reranked FROM placements(unreranked)
        UNION ALL
        SELECT *, true FROM placements(reranking)
    )
    GROUP BY ALL
)
SELECT
    experiment, variant_id, system, reranked, retrieval_rank, final_rank, items,
    items / sum(items) OVER (PARTITION BY variant_id, reranked, retrieval_rank) AS share
FROM cells JOIN chosen USING (variant_id)
ORDER BY experiment, variant_id, reranked, retrieval_rank, final_rank;
