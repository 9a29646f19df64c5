-- MemInsight's findings, and whether each experiment supports them, contradicts them or is too small to tell.
-- A finding rests on paired tests of A against B, at 5% shared among its tests. One test against it contradicts it.
-- "Keeps" and "does not raise" need more than the lack of a difference: the whole interval must stay within a
-- fifth of B's value, on at least 30 dialogues. The filter must also save at least 80% of the memories.
-- `reason` says why a finding is too small to tell.
WITH findings(place, finding, claim) AS (
    VALUES
        (1, 'Searching attributes finds more evidence than dense retrieval of raw turns', 'gain'),
        (2, 'Priority order beats basic order', 'gain'),
        (3, 'Turn attributes make better summaries than session attributes', 'gain'),
        (4, 'A stronger annotator helps a weaker task model', 'gain'),
        (5, 'Attribute filtering keeps recommendation accuracy with about 90% fewer memories', 'no loss'),
        (6, 'Annotation raises persuasiveness', 'gain'),
        (7, 'Annotation does not raise recommendation recall', 'no gain')
),
systems AS (
    SELECT
        experiment, variant_id, system, model, k, swept,
        labels ->> 'task' AS task,
        labels ->> 'annotator' AS annotator,
        labels ->> 'order' AS ordering,
        labels ->> 'granularity' AS granularity,
        coalesce((labels ->> 'self_judged')::BOOLEAN, false) AS self_judged
    FROM variants
    WHERE (labels ->> 'task') IN ('answer', 'summarise') OR list_contains(map_keys(upstream), 'memory_cases')
),
pairs AS (
    SELECT
        c.*, a.self_judged,
        CASE
            WHEN c.metric = 'evidence_recall' AND c.cutoff = a.k AND a.system = 'meminsight_whole' THEN CASE
                WHEN b.system = 'dense' THEN 1
                WHEN b.system = a.system AND a.annotator = b.annotator
                    AND a.ordering = 'priority' AND b.ordering = 'basic' THEN 2
            END
            WHEN a.model <> b.model THEN NULL
            WHEN a.system = b.system AND a.ordering = b.ordering
                AND (c.metric IN ('f1', 'relevance', 'coherence', 'consistency') OR c.metric = 'recall' AND c.cutoff = 10)
            THEN CASE
                WHEN a.annotator = b.annotator AND a.granularity = 'turn' AND b.granularity = 'session' THEN 3
                -- The other annotator is taken to be the stronger one.
                WHEN a.granularity IS NOT DISTINCT FROM b.granularity
                    AND a.annotator <> a.model AND b.annotator = b.model THEN 4
            END
            WHEN b.system = 'history' AND c.metric = 'recall' AND c.cutoff = 10 THEN
                CASE a.system WHEN 'meminsight_attribute' THEN 5 WHEN 'meminsight_comprehensive' THEN 7 END
            WHEN b.system = 'history' AND c.metric = 'persuasiveness' AND a.system = 'meminsight_comprehensive' THEN 6
        END AS place
    FROM comparisons c
    JOIN systems a ON a.variant_id = c.variant_a
    JOIN systems b ON b.variant_id = c.variant_b
    WHERE c.slice = 'all' AND (belongs_to(a.swept, b.swept) OR belongs_to(b.swept, a.swept))
),
used AS (
    SELECT variant_id, value FROM metrics WHERE slice = 'all' AND metric = 'memories_used'
),
tests AS (
    SELECT
        p.*,
        p.p_value < significance_level(count(*) OVER (PARTITION BY p.experiment, p.place)) AS is_clear,
        CASE WHEN too_few_for_likeness(p.dialogues) IS NULL THEN base.value / 5 END AS margin,
        CASE WHEN p.place = 5 THEN 1 - used_a.value / nullif(used_b.value, 0) END AS saved
    FROM pairs p
    JOIN metrics base
        ON base.variant_id = p.variant_b AND base.slice = 'all' AND base.metric = p.metric
        AND base.cutoff IS NOT DISTINCT FROM p.cutoff
    LEFT JOIN used used_a ON used_a.variant_id = p.variant_a
    LEFT JOIN used used_b ON used_b.variant_id = p.variant_b
    WHERE p.place IS NOT NULL
)
SELECT
    e.experiment,
    f.finding,
    CASE
        WHEN count(t.place) = 0 THEN 'not run'
        WHEN bool_or(is_clear AND CASE claim WHEN 'no gain' THEN difference > 0 ELSE difference < 0 END) THEN 'contradicts'
        WHEN claim = 'gain' AND bool_or(is_clear) THEN 'supports'
        WHEN claim = 'no loss' AND bool_and(coalesce(ci_low > -margin AND saved >= 0.8, false)) THEN 'supports'
        WHEN claim = 'no gain' AND bool_and(coalesce(ci_high < margin, false)) THEN 'supports'
        ELSE 'too small to tell'
    END AS verdict,
    coalesce(string_agg(
        concat(
            variant_a, ' less ', variant_b, ': ', metric, '@' || cutoff, ' ',
            difference_in_words(difference, ci_low, ci_high, dialogues),
            printf(', with %.0f%% fewer memories', 100 * saved),
            CASE WHEN self_judged AND metric NOT IN ('recall', 'f1') THEN ', self-judged' END
        ),
        '; ' ORDER BY variant_a, variant_b, metric
    ) FILTER (t.place IS NOT NULL), 'The variants that it compares were not both run.') AS evidence,
    CASE
        WHEN verdict <> 'too small to tell' THEN NULL
        WHEN claim = 'gain'
            THEN why_unclear(bool_or(ci_low > 0 OR ci_high < 0), min(p_value), count(*), min(dialogues))
        WHEN too_few_for_likeness(min(dialogues)) IS NOT NULL THEN too_few_for_likeness(min(dialogues))
        WHEN min(saved) < 0.8 THEN 'The filter saves less than 80% of the memories.'
        ELSE 'An interval reaches past a fifth of the plain history''s value, so a real difference is not ruled out.'
    END AS reason
FROM (SELECT DISTINCT experiment FROM systems) e
CROSS JOIN findings f
LEFT JOIN tests t ON t.experiment = e.experiment AND t.place = f.place
GROUP BY e.experiment, f.place, f.finding, f.claim
ORDER BY e.experiment, f.place;
