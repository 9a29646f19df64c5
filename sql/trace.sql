-- One turn from its dialogue to each variant's final list, step by step, with the model's raw replies.
--   turn      its turn_id; by default the first of a fixed shuffle, among those that the LLM stages got
--   turns     how many to take from that shuffle; by default 1
--   variants  variant_ids, separated by commas; by default all
--   latest    the most utterances and liked items to show of a long dialogue; by default all
WITH chosen AS (
    FROM lineages WHERE coalesce(list_contains(string_split(getvariable('variants'), ','), variant_id), true)
),
picked AS (
    SELECT q.experiment, turn_id, min(q.variant_id) AS queries
    FROM queries q JOIN (SELECT DISTINCT queries, turn_set FROM chosen) l ON l.queries = q.variant_id
    WHERE coalesce(turn_id = getvariable('turn')::TEXT, true)
    GROUP BY q.experiment, turn_id
    QUALIFY row_number() OVER (PARTITION BY q.experiment ORDER BY bool_or(turn_set = 'sample') DESC, md5(turn_id))
        <= coalesce(getvariable('turns')::INT, 1)
),
traced AS (
    SELECT l.*, p.turn_id
    FROM chosen l
    JOIN picked p USING (experiment)
    SEMI JOIN queries q ON q.variant_id = l.queries AND q.turn_id = p.turn_id
),
truth AS (
    SELECT DISTINCT l.variant_id, t.experiment, t.turn_id, t.item_id, t.title, t.year, t.in_catalog
    FROM traced l JOIN targets t ON t.variant_id = l.targets AND t.turn_id = l.turn_id
),
steps(experiment, turn_id, variant_id, place, step, rank, item_id, text, note, is_hit) AS (
    SELECT p.experiment, p.turn_id, NULL, 1, 'dialogue', skipped(context, getvariable('latest')) + rank, NULL, said.text,
        if(said.is_seeker, 'seeker', 'recommender'), NULL::BOOLEAN
    FROM picked p
    JOIN queries q ON q.variant_id = p.queries AND q.turn_id = p.turn_id,
    unnest(context[skipped(context, getvariable('latest')) + 1:]) WITH ORDINALITY AS _(said, rank)
    UNION ALL
    SELECT DISTINCT experiment, turn_id, NULL, 2, 'target', NULL, item_id, dated(title, year),
        CASE WHEN NOT in_catalog THEN 'not in the catalogue' END, true
    FROM truth
    UNION ALL
    SELECT l.experiment, l.turn_id, l.variant_id, 3, 'query', skipped(liked, getvariable('latest')) + rank, item, NULL,
        CASE WHEN list_contains(seeds, item) THEN 'guessed or remembered' END, NULL
    FROM traced l
    JOIN variants v ON v.variant_id = l.retrievals
    JOIN queries q ON q.variant_id = v.upstream['queries'] AND q.turn_id = l.turn_id,
    unnest(liked[skipped(liked, getvariable('latest')) + 1:]) WITH ORDINALITY AS _(item, rank)
    WHERE l.system NOT IN ('popularity', 'naive_rag')
    UNION ALL
    SELECT l.experiment, l.turn_id, l.variant_id, 4, 'retrieved', r.rank, r.item_id, NULL,
        CASE WHEN f.keep THEN 'kept' WHEN f.rank > 0 THEN if(f.keep IS NULL, 'passed over', 'dropped') END, NULL
    FROM traced l
    JOIN retrievals r ON r.variant_id = l.retrievals AND r.turn_id = l.turn_id AND r.rank BETWEEN 1 AND l.k
    LEFT JOIN reflections f ON f.variant_id = l.reflections AND f.turn_id = l.turn_id AND f.rank = r.rank
    UNION ALL
    SELECT l.experiment, l.turn_id, l.variant_id, 5, 'listed', rank, item_id, title,
        CASE WHEN item_id IS NULL THEN 'unmatched' WHEN NOT in_catalog THEN 'not in the catalogue' END, NULL
    FROM traced l JOIN recommendations r ON r.variant_id = l.recommendations AND r.turn_id = l.turn_id
    WHERE rank > 0
    UNION ALL
    SELECT l.experiment, l.turn_id, l.variant_id, 6, 'reranked', rank, item_id, title, printf('%+d', score), NULL
    FROM traced l JOIN reranks r ON r.variant_id = l.reranks AND r.turn_id = l.turn_id
    WHERE rank > 0
    UNION ALL
    SELECT l.experiment, l.turn_id, l.variant_id, 6 + c.place / 100, 'after ' || c.step, rank, item_id, title, NULL, NULL
    FROM traced l
    JOIN chains c USING (variant_id)
    JOIN step_lists r ON c.stage = 'step_lists' AND r.variant_id = stage_variant AND r.turn_id = l.turn_id
    WHERE rank > 0
    UNION ALL
    SELECT l.experiment, turn_id, variant_id, 7, 'final', rank, item_id, title,
        CASE WHEN status <> 'ok' THEN status WHEN rank = 0 THEN 'empty' END, is_hit
    FROM traced l JOIN rankings USING (variant_id, turn_id)
    UNION ALL
    SELECT l.experiment, l.turn_id, l.variant_id, 8, 'reply', NULL, NULL, coalesce(nullif(error, ''), reply), c.stage, NULL
    FROM traced l
    JOIN (
        UNPIVOT (SELECT variant_id, reflections, recommendations, reranks FROM chosen)
        ON reflections, recommendations, reranks INTO NAME stage VALUE asker
    ) a USING (variant_id)
    JOIN llm_calls c ON c.variant_id = asker AND c.stage = a.stage AND c.subject_id = l.turn_id
    UNION ALL
    SELECT l.experiment, l.turn_id, l.variant_id, 8, 'reply', NULL, NULL, coalesce(nullif(error, ''), reply), s.step, NULL
    FROM traced l
    JOIN chains s USING (variant_id)
    JOIN llm_calls c ON c.variant_id = stage_variant AND c.stage = s.stage AND c.subject_id = l.turn_id
    WHERE s.stage = 'step_lists'
)
SELECT
    s.experiment, s.turn_id, s.variant_id, step, rank, s.item_id,
    coalesce(is_hit, (s.variant_id, s.turn_id, s.item_id) IN (SELECT (variant_id, turn_id, item_id) FROM truth)
        AND s.item_id IS NOT NULL, false) AS is_target,
    note, coalesce(text, dated(i.title, i.year)) AS text
FROM steps s
LEFT JOIN (SELECT DISTINCT ON (experiment, item_id) experiment, item_id, title, year FROM items) i
    USING (experiment, item_id)
ORDER BY s.experiment, s.turn_id, s.variant_id NULLS FIRST, place, rank, note, s.item_id;
