"""Model-written text with known attitudes: sentences drawn from a grammar, and two sets that are held out."""

import random
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from crag_assets.linking.windows import Passage, words_in

_HERE = Path(__file__).parent
_GRAMMAR = tomllib.loads((_HERE / "grammar.toml").read_text(encoding="utf-8"))
WORD_KINDS = {name: re.split(r",\s+", words) for name, words in _GRAMMAR["words"].items()}
GRAMMAR_WORDS = {*words_in(" ".join(_GRAMMAR["phrases"].values()))}.union(*WORD_KINDS.values())
_ENTRIES = WORD_KINDS | {name: re.split(r"[|\n]", text) for name, text in _GRAMMAR["phrases"].items()}
_CLAUSES = {-2: "hates", -1: "shuns", 0: "asks", 1: "names", 2: "loves"}
_REPLIES = {
    -2: "{yes} {bad_verdict}",
    -1: "{unwilling}",
    0: "{unseen}",
    1: "{willing}",
    2: "{yes} {good_verdict}",
}
_CHOICE, _SLOT = re.compile(r"\(([^()]*)\)"), re.compile(r"\{(\w+)([@%]?)\}")
_SUBJECTS = {"": "{it}", "@": "@", "%": "{another}"}
_MARK = re.compile(r"\[([^\[\]|]*)\|([-\d ]+)\]")


class Example(NamedTuple):
    passage: Passage
    reply: Passage | None
    fits: Sequence[Sequence[float]]
    """For each span, how well each attitude from -2 to 2 fits it, between 0 and 1. Empty where that is unknown."""


def held_out(name: str) -> list[Example]:
    lines = (_HERE / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [_parsed(line) for line in lines if not line.startswith("#")]


class Writer:
    def __init__(self, filler: Sequence[str], seed: int) -> None:
        """`filler` has words to make nonsense of, which teaches that unfamiliar talk is no verdict."""
        self._random, self._filler = random.Random(seed), filler

    def examples(self, count: int) -> Iterator[Example]:
        kinds = self._message, self._list, self._ellipsis, self._exchange, self._chatter
        for kind in self._random.choices(kinds, (63, 4, 6, 12, 15), k=count):
            yield kind()

    def _message(self) -> Example:
        pick = self._random.choice
        attitudes = self._random.choices([*_CLAUSES], (30, 11, 14, 22, 23), k=pick((1, 1, 1, 2, 2, 3)))
        parts = [self._marked(f"{{{_CLAUSES[each]}}}", each) for each in attitudes]
        for _ in range(pick((0, 0, 0, 1, 1, 2))):
            parts.insert(self._random.randint(0, len(parts)), self._expand("{aside}"))
        joints = (
            ". ",
            ". ",
            ". ",
            ". ",
            ". ",
            ". ",
            "! ",
            ", ",
            ", ",
            " but ",
            ", but ",
            " and ",
            " ",
            "\n",
            "; ",
            ", though ",
            " while ",
        )
        text = "".join(part + pick(joints) for part in parts[:-1]) + parts[-1]
        return _parsed(text + pick(("", "", "", ".", ".", "!", " lol", " tbh", " though", " imo")))

    def _chatter(self) -> Example:
        parts = [
            self._marked("{chatter}", "0 1"),
            *(self._expand("{noise}") for _ in range(self._random.randint(0, 3))),
        ]
        parts += [self._marked("({loves}/{names})", "1 2")] * (self._random.random() < 0.4)
        self._random.shuffle(parts)
        return _parsed("".join(part + self._random.choice((". ", ". ", ", ", "\n", " ")) for part in parts))

    def _list(self) -> Example:
        heading, attitude = self._random.choice(
            [
                ("{bad_heading}:", -2),
                ("{good_heading}:", 2),
                ("{heading}:", 1),
                ("{aside}", 1),
                ("{blurb}", 1),
                ("{noise} (:/)", 1),
            ]
        )
        lines, bullet = [self._expand(heading)], self._random.choice(("", "- "))
        for _ in range(self._random.randint(1, 4)):
            notes = [("", attitude)] * 3
            if attitude == 1:
                notes += [(" - {blurb}", 1), (" - {good_verdict}", 2), (" - {bad_verdict}", -2)]
            note, own = self._random.choice(notes)
            lines.append(f"{bullet}[X|{own}]{self._expand(note)}")
        return _parsed("\n".join([*lines, self._expand("(/{noise}/{blurb})")]))

    def _ellipsis(self) -> Example:
        first, second, attitudes = self._random.choice(
            [
                ("({likes@}/@ {is_good}) (,/./but)", "{not_so}", (2, "-2 -1")),
                ("(I've seen/I have seen/I saw/seen) @ (,/)", "(but not/not/but haven't seen) @", (0, 0)),
                ("(/like/{want} {thing} {like}/I mean/I want) @ (,/,/)", "(not/but not/not like) @", (1, -1)),
                ("(I/) ({hated}/{hate}/didn't like) @ (/,)", "(I/) ({loved}/{love}) @", (-2, 2)),
                ("(I/) ({loved}/{love}) @ (/,)", "(I/) ({hated}/{hate}/didn't like) @", (2, -2)),
                ("@ {is_good} (,/./and)", "{so_too}", (2, 2)),
                ("@ {is_bad} (,/./and)", "{so_too}", (-2, -2)),
                ("@ {is} (much/way/) better", "than @", (2, "-2 -1 0")),
                ("I (prefer/preferred) @", "(to/over) @", (2, "-1 0")),
                ("(unlike/instead of/rather than) @ ,", "({likes@}/@ {is_good})", ("-2 -1", 2)),
            ]
        )
        return _parsed(f"{self._marked(first, attitudes[0])} {self._marked(second, attitudes[1])}")

    def _exchange(self) -> Example:
        (attitude,) = self._random.choices([*_REPLIES], (30, 5, 20, 20, 25))
        reply = self._expand(_REPLIES[attitude] + self._random.choice(("", "", " . {aside}")))
        if self._random.random() < 0.25:
            reply += " . " + self._marked("({hates}/{loves}/{names})", 0)
        return _parsed(self._marked("{offer}", attitude))._replace(reply=_parsed(reply).passage)

    def _marked(self, pattern: str, attitude: int | str) -> str:
        titles = self._random.choice(
            ["@"] * 12 + ["@ and @", "@ or @", "@, @ and @", "@, @", "@, {any} {any}, @"]
        )
        text = self._expand(pattern)
        if titles != "@":
            text = text.replace("@ was ", "@ were ").replace("@ is ", "@ are ")
        return text.replace("@", titles).replace("@", f"[X|{attitude}]")

    def _expand(self, pattern: str) -> str:
        pick, chosen = self._random.choice, 1
        while chosen:
            pattern, chosen = _CHOICE.subn(lambda choice: pick(choice[1].split("/")), pattern)
        return _SLOT.sub(self._fill, pattern)

    def _fill(self, slot: re.Match[str]) -> str:
        name, subject = slot.groups()
        if name in ("any", "noise"):
            return " ".join(
                self._random.choices(self._filler, k=1 if name == "any" else self._random.randint(2, 9))
            )
        return self._expand(self._random.choice(_ENTRIES[name]).replace("#", _SUBJECTS[subject]))


def _parsed(marked: str) -> Example:
    """From text such as "I hated [Alien|-2]"."""
    text, spans, fits = "", [], []
    *parts, last = _MARK.split(marked)
    for before, title, right in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        text += before + title
        spans.append((len(text) - len(title), len(text)))
        fits.append([float(str(attitude) in right.split()) for attitude in range(-2, 3)])
    return Example(Passage(text + last, spans), None, fits)
