-- The way back from a scored ranking to the stages behind it.

-- The `variant_id` of the first repeat, from a row of `variants`.
CREATE MACRO first_repeat(variant_id, repeat) AS if(repeat IS NULL, variant_id, parse_dirpath(variant_id, 'forward_slash'));

CREATE VIEW repeat_lineages AS
WITH ranked AS (
    SELECT
        *, first_repeat(variant_id, repeat) AS scored_as,
        -- A sample that an outside file covers derives from that file's lists. They are not the lists of every
        -- system that is scored on it.
        if(
            upstream['recommendations'] = upstream['outside_samples']
                AND list_position(map_keys(upstream), 'outside_samples') < list_position(map_keys(upstream), 'recommendations'),
            NULL, upstream['recommendations']
        ) AS recommendations
    FROM variants
    WHERE upstream['rankings'] = variant_id
)
SELECT
    v.experiment, v.variant_id, v.scored_as, v.protocol, v.turn_set, v.extractor, v.system, v.model, v.mode, v.k, v.ending,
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
    v.recommendations,
    v.upstream['reranks'] AS reranks,
    v.upstream['blends'] AS blends,
    -- The list that the prompt showed, if a step of the user's own was the last to make it.
    CASE WHEN list_filter(map_keys(listed.upstream), lambda name: name IN ('retrievals', 'reflections', 'step_lists'))[1]
        = 'step_lists' THEN listed.upstream['step_lists'] END AS prompted_step_lists
FROM ranked v
LEFT JOIN variants listed ON listed.variant_id = v.recommendations
WHERE v.scored_as IN (SELECT variant_id FROM variants WHERE upstream['metrics'] = variant_id);

COMMENT ON VIEW repeat_lineages IS 'As `lineages`, with a row for each repeat. `scored_as` is the variant that has their metrics.';

CREATE VIEW lineages AS SELECT * EXCLUDE (scored_as) FROM repeat_lineages WHERE variant_id = scored_as;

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
