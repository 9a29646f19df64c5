-- Paired bootstrap tests. Variants that were scored on the same turns share their resamples of dialogues,
-- so their draws can be subtracted one by one.

CREATE VIEW measures AS
SELECT
    m.*, v.ending, v.l2_penalty, v.swept, r.dialogues, r.draws,
    v.labels ->> 'task' AS task,
    -- All that must be equal, besides the experiment, for two variants to be compared.
    concat_ws(
        ', ', 'task ' || (v.labels ->> 'task'), 'protocol ' || m.protocol, 'turn_set ' || m.turn_set,
        'extractor ' || m.extractor
    ) AS board,
    concat(m.metric, '@' || m.cutoff) AS measure,
    CASE m.metric
        WHEN 'recall' THEN m.cutoff = 10
        WHEN 'evidence_recall' THEN m.cutoff = 5
        ELSE m.cutoff IS NULL AND m.metric NOT LIKE 'memories%' AND m.metric NOT LIKE '%by_id'
    END AS is_headline
FROM metrics m
JOIN variants v USING (variant_id)
JOIN resamples r
    ON r.variant_id = m.variant_id AND r.slice = m.slice AND r.metric = m.metric
    AND r.cutoff IS NOT DISTINCT FROM m.cutoff;

COMMENT ON VIEW measures IS 'One row per metric, with its resamples. Rows of one `experiment` and `board` may be compared.';

-- Whether a variant with the swept settings `part` belongs to the combination `whole`. One that a setting does not
-- reach, such as zero-shot in a sweep of reflection prompts, belongs to each of that setting's values.
CREATE MACRO belongs_to(part, whole) AS
    part IS NULL OR coalesce(list_has_all(string_split(whole, ', '), string_split(part, ', ')), false);

CREATE MACRO draws_less(a, b) AS list_transform(list_zip(a, b), lambda pair: (pair[1] - pair[2])::DOUBLE);

-- From the draws of a difference to its 95% interval and two-sided p-value. A draw that missed a slice is null.
-- The p-value is never below what a sign test on so few dialogues could reach.
CREATE MACRO bootstrap_test(differences, dialogues) AS list_transform(
    [list_sort(list_filter(differences, lambda gap: gap IS NOT NULL))],
    lambda gaps: {
        ci_low: CASE WHEN dialogues > 1 THEN gaps[1 + floor(0.025 * (len(gaps) - 1))::INT] END,
        ci_high: CASE WHEN dialogues > 1 THEN gaps[len(gaps) - floor(0.025 * (len(gaps) - 1))::INT] END,
        p_value: least(1, greatest(
            2 * (1 + least(
                len(list_filter(gaps, lambda gap: gap <= 0)), len(list_filter(gaps, lambda gap: gap >= 0))
            )) / (1 + len(gaps)),
            pow(0.5, least(dialogues, 60) - 1)
        ))
    }
)[1];

-- A difference is significant if its p-value is below this. The tests of one finding share the 5%, though a
-- thousand draws cannot show a p-value much below 0.002.
CREATE MACRO significance_level(tests) AS greatest(0.002, 0.05 / tests);

-- Why so few dialogues cannot show that two systems are alike; null if they can. When none of them happens to
-- differ, the interval has no width at all.
CREATE MACRO too_few_for_likeness(dialogues) AS
    CASE WHEN dialogues < 30 THEN printf('Showing that two systems are alike takes 30 dialogues, not %d.', dialogues) END;

-- Student's t at 97.5%, by its series in the degrees of freedom (Abramowitz and Stegun, 26.7.5).
CREATE MACRO student_t(df) AS 1.96 + 2.372 / df + 2.823 / df ** 2 + 2.556 / df ** 3 + 1.59 / df ** 4;

-- Why none of a finding's tests is significant, given whether an interval leaves out zero and the smallest p-value.
CREATE MACRO why_unclear(excludes_zero, p_value, tests, dialogues) AS CASE
    WHEN dialogues = 1 THEN 'One dialogue gives no interval and no test.'
    WHEN NOT excludes_zero THEN 'No interval leaves out zero.'
    ELSE concat(
        printf('An interval leaves out zero, but p is %.3f and must be below %.4g', p_value, significance_level(tests)),
        if(tests > 1, printf(', since %d tests share the 5%%', tests), ''),
        if(p_value <= pow(0.5, least(dialogues, 60) - 1), printf('. On %d dialogues no p can be lower', dialogues), ''),
        '.'
    )
END;

-- A test's result as a finding's evidence gives it.
CREATE MACRO difference_in_words(difference, ci_low, ci_high, dialogues) AS concat(
    printf('%+.3f', difference), printf(' (%+.3f to %+.3f)', ci_low, ci_high),
    ' on ', dialogues, if(dialogues = 1, ' dialogue', ' dialogues')
);

CREATE VIEW comparisons AS
SELECT * EXCLUDE (test), test.ci_low, test.ci_high, test.p_value
FROM (
    SELECT
        a.experiment, a.protocol, a.turn_set, a.slice, a.metric, a.cutoff,
        a.variant_id AS variant_a, b.variant_id AS variant_b, a.system AS system_a, b.system AS system_b,
        a.value - b.value AS difference, a.n, a.dialogues,
        bootstrap_test(draws_less(a.draws, b.draws), a.dialogues) AS test
    FROM measures a
    JOIN measures b
        ON a.experiment = b.experiment AND a.board = b.board AND a.variant_id <> b.variant_id
        AND a.slice = b.slice AND a.measure = b.measure AND a.n = b.n AND a.dialogues = b.dialogues
);

COMMENT ON VIEW comparisons IS 'One row per ordered pair of comparable variants and metric: A less B, with a paired test.';
