-- The CRAG paper's findings, and whether each experiment supports them, contradicts them or is too small to tell.
-- Each model, protocol and combination of swept settings gets its own verdicts, from paired tests whose measure and
-- K are fixed beforehand: "as K grows" sets the largest K against the smallest, and the rest use
-- the K nearest to 20.
-- A finding's tests share 5% among them, and one test against it contradicts it. "Beats every baseline" needs every
-- test to pass. "Does not help" needs the whole interval below a fifth of zero-shot's value, on at least 30
-- dialogues. With repeats, recall is their mean, and the two findings on the diagonal follow the first.
-- `reason` says why a finding is too small to tell.
WITH findings(place, finding, claim) AS (
    VALUES
        (1, 'As K grows, CRAG-nR12 gets worse', 'loss'),
        (2, 'As K grows, CRAG-nR2 finds more', 'gain'),
        (3, 'CRAG-nR2 ranks what it finds too low, and reranking lifts it', 'gain'),
        (4, 'As K grows, CRAG gains at the top', 'gain'),
        (5, 'Self-reflection does not help', 'no gain'),
        (6, 'Naive-RAG is worse than zero-shot', 'loss'),
        (7, 'CRAG beats every baseline', 'gain on all'),
        (8, 'Recent items are harder', 'loss'),
        (9, 'Recent items gain most from retrieval', 'gain'),
        (10, 'CRAG-nR2 copies the retrieved list in place', 'gain'),
        (11, 'Reranking dissolves that diagonal', 'loss'),
        (12, 'Dialogues without mentions gain less', 'loss'),
        (13, 'Dialogues without mentions still gain on recent items', 'gain'),
        (14, 'The two reflections help more on Reddit than on ReDial', 'gain')
),
combinations AS (
    SELECT DISTINCT experiment, coalesce(swept, '') AS combination
    FROM lineages a
    ANTI JOIN lineages b
        ON a.experiment = b.experiment AND belongs_to(a.swept, b.swept) AND NOT belongs_to(b.swept, a.swept)
),
runs AS (
    SELECT
        *, substr(variant_id, len(experiment) + 2) AS name,
        -- At K = 0 the CRAG systems are the zero-shot prompt, with or without its rerank.
        k = 0 AND system IN ('zero_shot', 'self_reflection', 'naive_rag', 'crag_nr12', 'crag_nr2', 'crag') AS is_plain,
        CASE WHEN is_plain THEN if(reranks IS NULL, 'zero_shot', 'self_reflection') ELSE system END AS role,
        k = max(k) OVER sweep AS is_last, k = min(k) OVER sweep AS is_first,
        is_plain AND row_number() OVER (
            PARTITION BY experiment, protocol, turn_set, model, combination, is_plain, reranks IS NULL
            ORDER BY system NOT IN ('zero_shot', 'self_reflection'), variant_id
        ) > 1 AS is_repeat
    FROM lineages JOIN combinations USING (experiment)
    WHERE belongs_to(swept, combination)
    WINDOW sweep AS (PARTITION BY experiment, protocol, turn_set, model, combination, system)
),
pairs AS (
    SELECT
        experiment, protocol, a.model, combination, a.variant_id AS a, b.variant_id AS b,
        a.name || ' less ' || b.name AS what,
        a.role AS role_a, b.role AS role_b, a.at_main_k, a.is_repeat OR b.is_repeat AS repeats,
        a.system = b.system AND a.is_last AND b.is_first AND a.k > b.k AS spans_k, a.k = b.k AS same_k,
        b.at_main_k OR coalesce(b.k, 0) = 0 AS b_is_main
    FROM runs a
    JOIN runs b USING (experiment, protocol, turn_set, extractor, combination)
    WHERE a.variant_id <> b.variant_id AND a.mode IS NOT NULL AND b.model IN (a.model, 'none')
        AND coalesce(a.ending = b.ending, true) AND coalesce(a.l2_penalty = b.l2_penalty, true)
),
-- A test is (A less B on `slice`), less (A less B on `other_slice`) where there is one.
planned AS (
    SELECT p.*, t.*
    FROM pairs p, LATERAL (
        VALUES
            (1, 10, 'all', NULL, role_a = 'crag_nr12' AND spans_k),
            (2, 20, 'all', NULL, role_a = 'crag_nr2' AND spans_k),
            (3, 5, 'all', NULL, role_a = 'crag' AND role_b = 'crag_nr2' AND at_main_k AND same_k),
            (4, 5, 'all', NULL, role_a = 'crag' AND spans_k),
            (5, 5, 'all', NULL, role_a = 'self_reflection' AND role_b = 'zero_shot' AND NOT repeats),
            (6, 10, 'all', NULL, role_a = 'naive_rag' AND role_b = 'zero_shot' AND at_main_k AND NOT repeats),
            (7, 10, 'all', NULL, role_a = 'crag' AND at_main_k AND b_is_main AND repeats IS NOT true
                AND role_b NOT LIKE 'crag%' AND role_b NOT LIKE 'blend%'
                AND role_b NOT IN ('ranker', 'semantic_ranker', 'ease_memory', 'self_reflection')),
            (9, 10, 'recent', 'older', role_a = 'crag' AND role_b = 'zero_shot' AND at_main_k AND NOT repeats),
            (12, 10, 'no_mentions', 'with_mentions',
                role_a = 'crag' AND role_b = 'zero_shot' AND at_main_k AND NOT repeats),
            (13, 10, 'no_mentions_recent', NULL,
                role_a = 'crag' AND role_b = 'zero_shot' AND at_main_k AND NOT repeats),
            (14, 10, 'all', NULL, role_a = 'crag' AND role_b = 'crag_nr12' AND at_main_k AND same_k)
    ) t(place, cutoff, slice, other_slice, applies)
    WHERE applies
),
recalls AS (
    SELECT variant_id, dataset, slice, cutoff, value, draws, dialogues FROM measures WHERE metric = 'recall'
),
gains AS (
    SELECT
        p.*, a.dataset, a.slice AS measured_on, a.value - b.value AS difference, b.value AS base, a.dialogues,
        draws_less(a.draws, b.draws) AS gaps,
        concat(what, ': recall@', p.cutoff, ' on ' || nullif(p.slice, 'all'), ' less on ' || other_slice) AS test
    FROM planned p
    JOIN recalls a ON a.variant_id = p.a AND a.cutoff = p.cutoff AND a.slice IN (p.slice, p.other_slice)
    JOIN recalls b ON b.variant_id = p.b AND b.cutoff = p.cutoff AND b.slice = a.slice
),
diagonal_runs AS (
    FROM lineages WHERE at_main_k AND system IN ('crag_nr2', 'crag')
),
diagonals AS (
    SELECT
        p.variant_id, dialogue_id, count(*) AS shown, count(*) FILTER (final_rank = retrieval_rank) AS in_place,
        sum(if(final_rank IS NOT NULL AND retrieval_rank <= list_length, 1 / list_length, 0)) AS by_chance
    FROM placements(diagonal_runs) p
    JOIN diagonal_runs l USING (variant_id)
    JOIN queries q ON q.variant_id = l.queries AND q.turn_id = p.turn_id
    GROUP BY ALL
),
diagonal_gaps AS (
    SELECT
        experiment, protocol, model, combination, place, test, avg(gap) AS difference, count(*) AS dialogues,
        coalesce(stddev_samp(gap) * student_t(nullif(count(*) - 1, 0)) / 1.96, 0) / sqrt(count(*)) AS error
    FROM (
        SELECT
            experiment, protocol, model, combination, 10 AS place, dialogue_id, (in_place - 2 * by_chance) / shown AS gap,
            name || ': share of items at their retrieval rank, less twice chance' AS test
        FROM diagonals JOIN runs USING (variant_id)
        WHERE system = 'crag_nr2'
        UNION ALL
        SELECT
            experiment, protocol, model, combination, 11, a.dialogue_id, a.in_place / a.shown - b.in_place / b.shown,
            what || ': share of items at their retrieval rank'
        FROM planned p
        JOIN diagonals a ON a.variant_id = p.a
        JOIN diagonals b ON b.variant_id = p.b AND b.dialogue_id = a.dialogue_id
        WHERE place = 3
    )
    GROUP BY experiment, protocol, model, combination, place, test
),
differences(experiment, protocol, model, combination, place, test, difference, base, dialogues, gaps) AS (
    SELECT experiment, protocol, model, combination, place, test, difference, base, dialogues, gaps
    FROM gains
    WHERE other_slice IS NULL AND place <> 14
    UNION ALL
    SELECT
        experiment, protocol, model, combination, place, test, x.difference - y.difference, NULL,
        least(x.dialogues, y.dialogues), draws_less(x.gaps, y.gaps)
    FROM gains x JOIN gains y USING (experiment, protocol, model, combination, place, test)
    WHERE x.measured_on = x.slice AND y.measured_on = y.other_slice
    UNION ALL
    SELECT
        experiment, protocol, model, combination, 8, name || ': recall@10 on recent less on older', x.value - y.value, NULL,
        least(x.dialogues, y.dialogues), draws_less(x.draws, y.draws)
    FROM runs JOIN recalls x USING (variant_id) JOIN recalls y USING (variant_id, cutoff)
    WHERE role = 'zero_shot' AND NOT is_repeat AND cutoff = 10 AND x.slice = 'recent' AND y.slice = 'older'
    UNION ALL
    -- The diagonal has no stored resamples. It is a mean over dialogues, so the quantiles of a normal curve, in
    -- Tukey's lambda form and widened to Student's t, stand in for them.
    SELECT
        experiment, protocol, model, combination, place, test, difference, NULL, dialogues,
        [difference + error * 4.91 * ((i / 1001) ^ 0.14 - (1 - i / 1001) ^ 0.14) FOR i IN generate_series(1, 1000)]
    FROM diagonal_gaps
    UNION ALL
    -- The one finding about two data sets: each gain is paired within its own experiment.
    SELECT
        unnest([x.experiment, y.experiment]), protocol, model, combination, place,
        concat(x.test, ' in ', x.experiment, ' less in ', y.experiment), x.difference - y.difference, NULL,
        least(x.dialogues, y.dialogues), draws_less(x.gaps, list_reverse(y.gaps))
    FROM gains x JOIN gains y USING (protocol, model, combination, place, what)
    WHERE place = 14 AND x.dataset IN ('reddit', 'crag_release') AND y.dataset = 'redial'
),
tests AS (
    SELECT
        *, p_value < significance_level(count(*) OVER (PARTITION BY experiment, protocol, model, combination, place))
            AS is_clear,
        p_value < significance_level(1) AND difference > 0 AS is_gain,
        if(claim = 'loss', -difference, difference) AS effect
    FROM (SELECT * EXCLUDE (gaps), unnest(bootstrap_test(gaps, dialogues)) FROM differences)
    JOIN findings USING (place)
),
settings AS (
    SELECT experiment, protocol, model, combination,
        count(DISTINCT (protocol, model)) OVER (PARTITION BY experiment) > 1 AS is_one_of_several
    FROM (
        SELECT DISTINCT experiment, protocol, model, combination FROM runs WHERE k IS NOT NULL
        UNION ALL
        SELECT experiment, NULL, NULL, '' FROM runs GROUP BY experiment HAVING count(k) = 0
    )
)
SELECT
    s.experiment,
    concat(f.finding, ' (' || nullif(concat_ws(
        ', ', if(is_one_of_several, s.model || ', protocol ' || s.protocol, NULL), nullif(s.combination, '')
    ), '') || ')') AS finding,
    CASE
        WHEN count(test) = 0 THEN 'not run'
        WHEN bool_or(is_clear AND if(f.claim = 'no gain', effect > 0, effect < 0)) THEN 'contradicts'
        WHEN f.claim IN ('gain', 'loss') AND bool_or(is_clear) THEN 'supports'
        WHEN f.claim = 'gain on all' AND bool_and(is_gain) THEN 'supports'
        WHEN f.claim = 'no gain' AND too_few_for_likeness(min(dialogues)) IS NULL AND bool_and(ci_high < base / 5)
            THEN 'supports'
        ELSE 'too small to tell'
    END AS verdict,
    coalesce(
        string_agg(
            concat(test, ' ', difference_in_words(difference, ci_low, ci_high, dialogues)), '; ' ORDER BY test
        ) FILTER (test IS NOT NULL),
        if(
            f.place = 14,
            'It needs crag and crag_nr12 on both data sets, and all experiments in view: crag sql findings.',
            'The variants or slices that it compares were not both run.'
        )
    ) AS evidence,
    CASE
        WHEN verdict <> 'too small to tell' THEN NULL
        WHEN f.claim = 'no gain' THEN coalesce(
            too_few_for_likeness(min(dialogues)),
            'An interval reaches past a fifth of zero-shot''s value, so a real gain is not ruled out.'
        )
        WHEN f.claim = 'gain on all'
            THEN printf('It needs a significant gain in every test, and has one in %d of %d.', count_if(is_gain), count(*))
        ELSE why_unclear(bool_or(ci_low > 0 OR ci_high < 0), min(p_value), count(*), min(dialogues))
    END AS reason
FROM settings s
CROSS JOIN findings f
LEFT JOIN tests t ON (t.experiment, t.protocol, t.model, t.combination, t.place)
    = (s.experiment, s.protocol, s.model, s.combination, f.place)
GROUP BY s.experiment, s.protocol, s.model, s.combination, is_one_of_several, f.place, f.finding, f.claim
ORDER BY s.experiment, s.protocol, s.model, s.combination, f.place;
