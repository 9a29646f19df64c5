-- How far the LLM copies the retrieved list, and whether it replaces misfits in place.
-- Of the items that the prompts showed: `copied` are in the final list, and `in_place` at the very same rank.
-- Of those left out, `replaced_in_place` gave their rank to a title of the model's own, not to another shown item.
-- Of several repeats, this follows the first.
--   k  a K, or all; by default the experiment's K nearest to 20
WITH chosen AS (
    FROM lineages
    WHERE k > 0 AND blends IS NULL AND coalesce(getvariable('k')::TEXT IN ('all', k::TEXT), at_main_k)
),
turns_shown AS (
    SELECT
        variant_id, count(*) AS shown, count(final_rank) AS copied,
        count(*) FILTER (final_rank = retrieval_rank) AS in_place,
        -- The ranks that were given up, less those that another shown item then took.
        len(list_filter(
            list(retrieval_rank) FILTER (final_rank IS NULL AND retrieval_rank <= list_length),
            lambda given_up: NOT list_contains(list(final_rank), given_up)
        )) AS replaced
    FROM placements(chosen)
    GROUP BY variant_id, turn_id
),
totals AS (
    SELECT
        variant_id, sum(shown)::INT AS shown, sum(copied) / sum(shown) AS copied,
        sum(in_place) / sum(shown) AS in_place,
        coalesce(sum(replaced), 0) / nullif(sum(shown - copied), 0) AS replaced_in_place
    FROM turns_shown
    GROUP BY variant_id
)
SELECT experiment, variant_id, system, k, shown, copied, in_place, replaced_in_place
FROM totals JOIN chosen USING (variant_id)
ORDER BY experiment, system, k, variant_id;
