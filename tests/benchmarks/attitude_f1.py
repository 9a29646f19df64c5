"""Dislikes on ReDial's forms: the trained reader beside the rules that it replaced, which are read from git.

python -m tests.benchmarks.attitude_f1 validation|test
"""

import os
import subprocess
import sys
from pathlib import Path

from crag_assets.evaluate.metrics import summarise
from crag_assets.linking.attitude_scores import REDIAL_FILES, read_forms, score_dislikes
from crag_assets.linking.dislikes import disliked_items, passages
from crag_assets.linking.finder import Found

RULES = "ef8ab07:crag_assets/linking/attitude.py"


def by_rules(forms):
    """As queries combined them: the seeker's last word on a film, and failing any the recommender's."""
    module = {}
    exec(subprocess.check_output(["git", "show", RULES]), module)
    for form in forms:
        last = {}
        for turn in sorted(form.turns, key=lambda turn: turn.is_seeker):
            (text, spans), _, item_ids = passages((turn, None))
            found = [Found("", "", start, end, 1, "marked") for start, end in spans]
            last.update(zip(item_ids, module["rule_attitudes"](text, found), strict=True))
        yield {item_id for item_id, attitude in last.items() if attitude < 0}


def show(name, forms, disliked):
    for row in summarise(score_dislikes(forms, disliked)).rows.to_pylist():
        print(name, "{slice:16} {metric:18} {value:.3f} ({ci_low:.3f}-{ci_high:.3f}) n={n}".format(**row))


if __name__ == "__main__":
    forms = read_forms([Path(os.environ["CRAG_DATA"], "redial", name) for name in REDIAL_FILES], sys.argv[1])
    show("rules ", forms, list(by_rules(forms)))
    show("reader", forms, disliked_items([form.turns for form in forms]))
