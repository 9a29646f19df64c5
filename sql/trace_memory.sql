-- One question, case or session of MemInsight's tasks, from what was asked to each variant's output.
-- It has the parameters and columns of `trace`. Here `turn` is a question_id, a case_id or a session_id.
WITH chosen AS (
    FROM variants
    WHERE upstream['metrics'] = variant_id
        AND coalesce(list_contains(string_split(getvariable('variants'), ','), variant_id), true)
),
asked AS (
    SELECT c.*, coalesce(question_id, case_id, session_id) AS turn_id
    FROM chosen c
    LEFT JOIN questions q ON q.variant_id = upstream['questions']
    LEFT JOIN memory_cases m ON m.variant_id = upstream['memory_cases']
    LEFT JOIN summaries s ON s.variant_id = upstream['summaries']
),
picked AS (
    SELECT experiment, turn_id
    FROM asked
    WHERE coalesce(turn_id = getvariable('turn')::TEXT, turn_id IS NOT NULL)
    GROUP BY experiment, turn_id
    QUALIFY row_number() OVER (PARTITION BY experiment ORDER BY bool_or(turn_set = 'sample') DESC, md5(turn_id))
        <= coalesce(getvariable('turns')::INT, 1)
),
traced AS (
    FROM asked SEMI JOIN picked USING (experiment, turn_id)
),
said AS (
    SELECT DISTINCT experiment, memory_id AS item_id, session_id, position, speaker, text FROM memories
),
posed AS (
    SELECT DISTINCT q.* EXCLUDE (variant_id) FROM questions q JOIN picked p ON (q.experiment, question_id) = (p.experiment, turn_id)
),
cases AS (
    SELECT DISTINCT c.experiment, case_id, context, targets
    FROM memory_cases c JOIN picked p ON (c.experiment, case_id) = (p.experiment, turn_id)
),
truth(experiment, turn_id, item_id) AS (
    SELECT experiment, question_id, unnest(evidence) FROM posed
    UNION
    SELECT experiment, case_id, unnest(targets) FROM cases
),
steps(experiment, turn_id, variant_id, place, step, rank, item_id, text, note) AS (
    SELECT experiment, question_id, NULL, 1, 'dialogue', 1, NULL, text, category FROM posed
    UNION ALL
    SELECT experiment, case_id, NULL, 1, 'dialogue', rank, NULL, turn.text, if(turn.is_seeker, 'seeker', 'recommender')
    FROM cases, unnest(context) WITH ORDINALITY AS _(turn, rank)
    UNION ALL
    SELECT p.experiment, turn_id, NULL, 1, 'dialogue', position + 1, NULL, text, speaker
    FROM picked p JOIN said s ON (s.experiment, session_id) = (p.experiment, turn_id)
    UNION ALL
    SELECT experiment, question_id, NULL, 2, 'target', 0, NULL, coalesce(answer, 'Not mentioned'), 'answer' FROM posed
    UNION ALL
    SELECT experiment, turn_id, NULL, 2, 'target', 1, item_id, NULL, NULL FROM truth
    UNION ALL
    SELECT p.experiment, turn_id, NULL, 2, 'target', position + 1, NULL, text, speaker
    FROM picked p JOIN event_labels e ON (e.experiment, session_id) = (p.experiment, turn_id)
    UNION ALL
    SELECT t.experiment, turn_id, t.variant_id, 3, 'retrieved', rank, memory_id, NULL, NULL
    FROM traced t JOIN memory_retrievals r ON r.variant_id = upstream['memory_retrievals'] AND question_id = turn_id
    WHERE rank BETWEEN 1 AND t.k
    UNION ALL
    SELECT t.experiment, turn_id, t.variant_id, 4, 'answer', NULL, NULL, answer, nullif(status, 'ok')
    FROM traced t JOIN answers a ON a.variant_id = upstream['answers'] AND question_id = turn_id
    UNION ALL
    SELECT t.experiment, turn_id, t.variant_id, 4, 'summary', NULL, NULL, summary, nullif(status, 'ok')
    FROM traced t JOIN summaries s ON s.variant_id = upstream['summaries'] AND session_id = turn_id
    UNION ALL
    SELECT
        t.experiment, turn_id, t.variant_id, 4, 'listed', generate_subscripts(titles, 1), unnest(item_ids),
        unnest(titles), NULL
    FROM traced t
    JOIN memory_recommendations r ON r.variant_id = upstream['memory_recommendations'] AND case_id = turn_id
    UNION ALL
    SELECT t.experiment, turn_id, t.variant_id, 5, 'judged', NULL, NULL, metric, coalesce(score::TEXT, status)
    FROM traced t JOIN judgements j ON j.variant_id = upstream['judgements'] AND subject_id = turn_id
)
SELECT
    experiment, turn_id, variant_id, step, rank, item_id,
    step = 'target' OR item_id IS NOT NULL AND (experiment, turn_id, item_id) IN (FROM truth) AS is_target,
    note, coalesce(s.text, m.speaker || ': ' || m.text, i.title, item_id) AS text
FROM steps s
LEFT JOIN said m USING (experiment, item_id)
LEFT JOIN (SELECT DISTINCT ON (experiment, item_id) experiment, item_id, title FROM items) i USING (experiment, item_id)
ORDER BY experiment, turn_id, variant_id NULLS FIRST, place, rank, text;
