-- Why was it missed? Each target of each variant, with the step that lost it.
-- `outcome` is one of these, and `stage` is the step to blame: its table, or the name of a step of your own.
--   found                      it is within the cut-off
--   outside the catalogue      no system may recommend it
--   failed                     that stage gave no usable reply for the turn
--   not retrieved              the retriever missed it, and no later step brought it in
--   dropped by reflection      it was retrieved, reflection did not keep it, and no later step brought it back
--   not listed                 the model, or the outside ranking, left it out, though nothing before had lost it
--   dropped by another step    a later step, such as one of your own, took it out
--   listed under another name  the item is in the list, but a protocol that matches by name did not accept it
--   ranked too low             it is in the list, below the cut-off; `rank` is null past 50
-- Of several repeats, this follows the first.
--   cutoff    by default 10
--   turn      a turn_id; by default all
--   variants  variant_ids, separated by commas; by default all
WITH chosen AS (
    FROM lineages WHERE coalesce(list_contains(string_split(getvariable('variants'), ','), variant_id), true)
)
SELECT * EXCLUDE (weight)
FROM outcomes(chosen, coalesce(getvariable('cutoff')::INT, 10))
WHERE coalesce(turn_id = getvariable('turn')::TEXT, true)
ORDER BY experiment, variant_id, turn_id, position;
