-- The way back from a scored ranking to the stages behind it.

CREATE VIEW lineages AS
SELECT
    v.experiment, v.variant_id, v.protocol, v.turn_set, v.extractor, v.system, v.model, v.mode, v.k, v.ending,
    v.l2_penalty, v.swept,
    -- The paper's own K is 20. It is fixed beforehand, so that no test is made at a K picked for its result.
    coalesce(
        v.k = arg_min(v.k, (abs(v.k - 20), v.k)) FILTER (v.k > 0) OVER (PARTITION BY v.experiment), false
    ) AS at_main_k,
    v.upstream['queries'] AS queries,
    v.upstream['targets'] AS targets,
    v.upstream['catalog'] AS catalog,
    -- Through the recommendations: a thrifty rerank also derives from every other variant's lists.
    coalesce(listed.upstream, v.upstream)['retrievals'] AS retrievals,
    listed.upstream['reflections'] AS reflections,
    v.upstream['recommendations'] AS recommendations,
    v.upstream['reranks'] AS reranks,
    v.upstream['blends'] AS blends,
    -- The list that the prompt showed, if a step of the user's own was the last to make it.
    CASE WHEN list_filter(map_keys(listed.upstream), lambda name: name IN ('retrievals', 'reflections', 'step_lists'))[1]
        = 'step_lists' THEN listed.upstream['step_lists'] END AS prompted_step_lists
FROM variants v
LEFT JOIN variants listed ON listed.variant_id = v.upstream['recommendations']
WHERE v.upstream['rankings'] = v.variant_id AND v.upstream['metrics'] = v.variant_id;

COMMENT ON VIEW lineages IS 'One row per scored ranking, with the `variant_id` of each stage behind it; null for a stage that it lacks. Of several repeats it is the first.';

-- For each turn and item that a prompt showed: its place there, and in the list that the model ended with.
-- `chosen` names a table of rows from `lineages`.
-- Ranks are the model's own, before a protocol drops titles from its list. Failed turns have no rows.
CREATE MACRO placements(chosen) AS TABLE
WITH shown AS (
    SELECT variant_id, turn_id, item_id, row_number() OVER (PARTITION BY variant_id, turn_id ORDER BY rank) AS rank
    FROM (
        SELECT l.variant_id, turn_id, rank, item_id
        FROM query_table(chosen) l JOIN reflections r ON r.variant_id = l.reflections
        WHERE keep AND prompted_step_lists IS NULL
    )
    UNION ALL
    SELECT l.variant_id, turn_id, item_id, rank
    FROM query_table(chosen) l JOIN retrievals r ON r.variant_id = l.retrievals
    WHERE l.reflections IS NULL AND prompted_step_lists IS NULL AND rank > 0
    UNION ALL
    SELECT l.variant_id, turn_id, item_id, rank
    FROM query_table(chosen) l JOIN step_lists r ON r.variant_id = prompted_step_lists
    WHERE rank > 0
),
lists AS (
    SELECT variant_id, turn_id, list(item_id ORDER BY rank) AS item_ids
    FROM (
        SELECT l.variant_id, turn_id, rank, item_id
        FROM query_table(chosen) l JOIN reranks r ON r.variant_id = l.reranks
        UNION ALL
        SELECT l.variant_id, turn_id, rank, item_id
        FROM query_table(chosen) l JOIN recommendations r ON r.variant_id = l.recommendations
        WHERE l.reranks IS NULL
    )
    WHERE rank > 0
    GROUP BY ALL
)
SELECT
    variant_id, turn_id, item_id, rank AS retrieval_rank, len(item_ids) AS list_length,
    list_position(item_ids, item_id) AS final_rank
FROM shown JOIN lists USING (variant_id, turn_id);
