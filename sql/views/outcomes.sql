-- What became of each target on its way through a system.

CREATE MACRO dated(title, year) AS title || coalesce(' (' || year || ')', '');

-- How many entries come before the `latest` of a list.
CREATE MACRO skipped(entries, latest) AS greatest(len(entries) - latest::INT, 0);

CREATE VIEW chains AS
WITH RECURSIVE links AS (
    SELECT
        variant_id, stage,
        -- What a ranking was made of is a list, whichever table holds it.
        list_filter(map_entries(upstream), lambda each: stage = 'rankings' OR each.key IN
            ('retrievals', 'reflections', 'recommendations', 'reranks', 'step_lists'))[1] AS earlier
    FROM stages
    -- Any other list, such as a retriever's or a blend's, starts a chain, whatever its scores were made from.
    WHERE stage IN ('rankings', 'reflections', 'recommendations', 'reranks', 'step_lists')
),
walked(experiment, variant_id, steps_back, stage, stage_variant) AS (
    SELECT experiment, variant_id, 0, 'rankings', variant_id FROM repeat_lineages
    UNION ALL
    SELECT experiment, w.variant_id, steps_back + 1, earlier.key, earlier.value
    FROM walked w JOIN links l ON l.variant_id = w.stage_variant AND l.stage = w.stage
    WHERE earlier IS NOT NULL
)
SELECT
    w.experiment, w.variant_id, row_number() OVER (PARTITION BY w.variant_id ORDER BY steps_back DESC) AS place, stage,
    stage_variant, coalesce(if(stage = 'step_lists', v.labels ->> 'step', NULL), stage) AS step
FROM walked w
LEFT JOIN variants v ON v.variant_id = stage_variant
WHERE steps_back > 0;

COMMENT ON VIEW chains IS 'One row per scored ranking, in each repeat, and list that led to it, in the order in which they were made.';

CREATE VIEW stages_behind AS
WITH RECURSIVE links AS (
    SELECT variant_id, stage, unnest(map_entries(upstream)) AS earlier FROM stages
),
behind(experiment, variant_id, stage, stage_variant) AS (
    SELECT experiment, variant_id, 'rankings', variant_id FROM repeat_lineages
    UNION
    SELECT experiment, b.variant_id, earlier.key, earlier.value
    FROM behind b JOIN links l ON l.variant_id = b.stage_variant AND l.stage = b.stage
)
FROM behind;

COMMENT ON VIEW stages_behind IS 'One row per scored ranking, in each repeat, and stage that it derives from, however far back.';

-- One row per variant and target, as misses.sql describes. `chosen` names a table of rows from `repeat_lineages`.
CREATE MACRO outcomes(chosen, cutoff) AS TABLE
WITH hoped AS (
    SELECT
        l.experiment, l.variant_id, l.system, l.protocol, l.k, t.turn_id, t.position, t.item_id, t.title, t.year,
        t.in_catalog,
        -- Recall is a mean over turns, but over targets under He et al.'s protocols.
        if(protocol LIKE 'he%', 1, 1 / count(*) OVER (PARTITION BY l.variant_id, t.turn_id)) AS weight
    FROM query_table(chosen) l
    JOIN targets t ON t.variant_id = l.targets
    SEMI JOIN queries q ON q.variant_id = l.queries AND q.turn_id = t.turn_id
),
scored AS (
    SELECT
        h.variant_id, h.turn_id, position, any_value(status) AS status,
        min(rank) FILTER (is_hit AND if(protocol = 'default', r.item_id = h.item_id, r.title = h.title)) AS rank
    FROM hoped h JOIN rankings r ON r.variant_id = h.variant_id AND r.turn_id = h.turn_id AND (is_hit OR rank <= 1)
    GROUP BY ALL
),
entries AS NOT MATERIALIZED (
    SELECT 'retrievals' AS stage, variant_id, turn_id, rank, item_id, status FROM retrievals
    UNION ALL
    SELECT 'reflections', variant_id, turn_id, rank, if(keep, item_id, NULL), status FROM reflections
    UNION ALL
    SELECT 'recommendations', variant_id, turn_id, rank, item_id, status FROM recommendations
    UNION ALL
    SELECT 'reranks', variant_id, turn_id, rank, item_id, status FROM reranks
    UNION ALL
    SELECT 'step_lists', variant_id, turn_id, rank, item_id, status FROM step_lists
    UNION ALL
    SELECT 'blends', variant_id, turn_id, rank, item_id, status FROM blends
),
-- The protocols that match by name take a namesake for the target.
accepted AS (
    SELECT variant_id, turn_id, position, k, item_id FROM hoped WHERE item_id IS NOT NULL
    UNION
    SELECT h.variant_id, turn_id, position, k, i.item_id
    FROM hoped h JOIN items i USING (experiment, title)
    WHERE protocol <> 'default'
),
held AS (
    SELECT a.variant_id, a.turn_id, position, max(place) AS last_held, arg_min(rank, (-place, rank)) AS last_rank
    FROM accepted a
    JOIN chains c USING (variant_id)
    JOIN entries e ON (e.stage, e.variant_id, e.turn_id, e.item_id) = (c.stage, stage_variant, a.turn_id, a.item_id)
    -- In thrifty mode a variant takes the first K of a longer list.
    WHERE place > 2 OR c.stage NOT IN ('retrievals', 'reflections') OR rank <= coalesce(nullif(k, 0), rank)
    GROUP BY ALL
),
failures AS (
    -- A failure is passed on, so the first stage that has it caused it. That may be the reading of the dialogue.
    SELECT variant_id, turn_id, arg_min(stage, place) AS stage
    FROM (
        SELECT c.variant_id, turn_id, step AS stage, place
        FROM chains c JOIN entries e ON e.stage = c.stage AND e.variant_id = stage_variant
        WHERE status <> 'ok'
        UNION ALL
        SELECT b.variant_id, turn_id, stage, 0
        FROM stages_behind b JOIN queries q ON b.stage = 'queries' AND q.variant_id = stage_variant
        WHERE status <> 'ok'
        UNION ALL
        -- A blend fails when the list that it blends has failed.
        SELECT b.variant_id, turn_id, b.stage, list_position(['reflections', 'recommendations', 'reranks'], b.stage) / 4
        FROM stages_behind b JOIN entries e ON e.stage = b.stage AND e.variant_id = stage_variant
        WHERE status <> 'ok' AND b.variant_id IN (SELECT variant_id FROM repeat_lineages WHERE blends IS NOT NULL)
    )
    GROUP BY ALL
),
judged AS (
    SELECT
        h.*, s.rank,
        -- The step after the last that held it; the first step if none did.
        tables[coalesce(last_held, 0) + 1] AS lost_by,
        last_held IS NULL AND lost_by NOT IN ('recommendations', 'step_lists') AS is_unretrieved,
        CASE
            WHEN s.rank <= cutoff THEN 'found'
            WHEN s.rank IS NOT NULL THEN 'ranked too low'
            -- By name, a model can score with a title that no retriever could give.
            WHEN NOT in_catalog AND (protocol = 'default' OR is_unretrieved) THEN 'outside the catalogue'
            WHEN status <> 'ok' THEN 'failed'
            WHEN is_unretrieved THEN 'not retrieved'
            WHEN lost_by = 'reflections' THEN 'dropped by reflection'
            WHEN lost_by = 'recommendations' OR last_held IS NULL THEN 'not listed'
            WHEN lost_by IS NOT NULL THEN 'dropped by another step'
            WHEN last_rank > 50 THEN 'ranked too low'
            ELSE 'listed under another name'
        END AS outcome,
        CASE outcome
            WHEN 'found' THEN NULL
            WHEN 'outside the catalogue' THEN 'catalog'
            -- Outside rankings that lack a turn have no row to say so.
            WHEN 'failed' THEN coalesce(f.stage, steps[1])
            WHEN 'ranked too low' THEN steps[-1]
            WHEN 'listed under another name' THEN 'rankings'
            ELSE steps[coalesce(last_held, 0) + 1]
        END AS stage
    FROM hoped h
    JOIN scored s USING (variant_id, turn_id, position)
    LEFT JOIN (
        SELECT variant_id, list(stage ORDER BY place) AS tables, list(step ORDER BY place) AS steps FROM chains GROUP BY ALL
    ) USING (variant_id)
    LEFT JOIN held USING (variant_id, turn_id, position)
    LEFT JOIN failures f USING (variant_id, turn_id)
)
SELECT
    experiment, variant_id, system, turn_id, position, item_id, dated(title, year) AS title, outcome, stage, rank, weight
FROM judged
-- Final lists end at 50, so no deeper cut-off has an answer.
WHERE cutoff BETWEEN 1 AND 50;
