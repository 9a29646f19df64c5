"""A table for a paper. It fits the narrowest usual column, compiles with pdflatex, and needs no package."""

import math
import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from crag_assets.report.formats import latex_text, shown
from crag_assets.report.tables import Cell, TidyTable

_COLUMN = 218
"""Points. ACL's column has 219, and those of ACM, AAAI and IEEE have 239 to 252."""
_GAP = 7
_NARROWEST_TEXT, _WIDEST_WORD = 48, 66
_LINES_A_PAGE = 44
_WIDTHS = {
    **dict.fromkeys(" \xa0.,:;!'()-fijlt", 3.4),
    **dict.fromkeys("0123456789acegorsz/", 4.3),
    **dict.fromkeys("bdhknpquvxy", 4.8),
    **dict.fromkeys("mMW—…æœÆŒ", 10.1),
}
"""Points that a character takes at most in 8 point type. Any other takes 7.2."""
_SIGNS = {
    "\xa0": "~",
    "λ": r"$\lambda$",
    "≤": r"$\leq$",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "−": "$-$",
    **{char: char for char in "–—‘’“”…¿¡ßøØæÆœŒłŁ£×"},
}
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")
_RULE = "\\hline\\noalign{\\smallskip}\n"


def as_paper_table(tidy: TidyTable) -> str:
    """What is too wide or too long for one `tabular` goes on in another, which repeats the naming columns."""
    headings = [re.sub(r"^(R|N)(?:ecall|DCG)@", r"\1@", text) for text in tidy.headings]
    rows = [[*map(_set, row, tidy.numeric)] for row in tidy.rows]
    notes = [tidy.note, "R is recall and N is NDCG." * any(text.startswith("N@") for text in headings)]
    headings = [text.replace(" = ", "\xa0=\xa0") for text in (headings if notes[1] else tidy.headings)]
    tidy, naming = _named(tidy._replace(headings=headings, rows=rows))
    groups = _column_groups(tidy, naming)
    parts = [_tabular(tidy, widths, page) for widths in groups for page in _pages(tidy, widths)]
    if note := " ".join(filter(None, [*notes, "; ".join(tidy.facts)])):
        parts.append(f"\\parbox{{{_COLUMN}pt}}{{\\raggedright {_text(_printable(note), _COLUMN)}}}")
    body = "\\par\\smallskip\n".join(f"\\noindent{part}" for part in parts)
    return f"{{\\fontsize{{8}}{{9.5}}\\selectfont\\setlength{{\\tabcolsep}}{{{_GAP / 2}pt}}\n{body}\\par}}\n"


def _set(cell: Cell, is_number: bool) -> Cell:
    """A number gets a real minus sign. It stays on one line, as does a setting such as K = 20."""
    text = re.sub(r"(?<![\w.])-(?=\d)", "−", cell.text).replace(" ", "\xa0") if is_number else cell.text
    text = text.replace(" = ", "\xa0=\xa0")
    return cell._replace(text=_printable(text))


def _named(tidy: TidyTable) -> tuple[TidyTable, list[int]]:
    """Finds the columns that tell the rows apart. If they leave no room for another, they are joined into one."""

    def distinct(columns: list[int]) -> int:
        return len({tuple(row[at].text for at in columns) for row in tidy.rows})

    naming = [0]
    for at, heading in enumerate(tidy.headings[1:], 1):
        if heading in ("Measure", "B") or distinct([*naming, at]) > distinct(naming):
            naming.append(at)
    others = [at for at in range(len(tidy.headings)) if at not in naming]
    least = [_widths(tidy, at)[1] for at in range(len(tidy.headings))]
    if sum(least[at] + _GAP for at in naming) + max((least[at] for at in others), default=0) <= _COLUMN:
        return tidy, naming
    joined = tidy._replace(
        headings=["; ".join(tidy.headings[at] for at in naming), *(tidy.headings[at] for at in others)],
        numeric=[False, *(tidy.numeric[at] for at in others)],
        rows=[
            [Cell("; ".join(row[at].text for at in naming)), *(row[at] for at in others)] for row in tidy.rows
        ],
    )
    return joined, [0]


def _column_groups(tidy: TidyTable, naming: list[int]) -> Iterator[dict[int, int]]:
    """Each gives widths by column. Numbers are never broken, and texts share the room that is left."""
    wanted, least = zip(*(_widths(tidy, at) for at in range(len(tidy.headings))), strict=True)
    groups = [[*naming]]
    for at in (at for at in range(len(wanted)) if at not in naming):
        if groups[-1] != naming and sum(least[each] + _GAP for each in groups[-1]) + least[at] > _COLUMN:
            groups.append([*naming])
        groups[-1].append(at)
    for group in groups:
        room = _COLUMN - sum(least[at] + _GAP for at in group) + _GAP
        part = min(1, room / (sum(wanted[at] - least[at] for at in group) or 1))
        yield {at: int(least[at] + part * (wanted[at] - least[at])) for at in sorted(group)}


def _widths(tidy: TidyTable, at: int) -> tuple[int, int]:
    """What a column wants, and the least that it can do with. Texts and headings break between words."""
    cells = [row[at] for row in tidy.rows]
    widest = max(_points(cell.text) * (1.16 if cell.is_best else 1) for cell in cells)
    widest += 4 * any(cell.is_marked for cell in cells)
    words = " ".join([_printable(tidy.headings[at]), *(cell.text for cell in cells)]).split(" ")
    word = math.ceil(min(_WIDEST_WORD, max(map(_points, words))))
    wanted = max(math.ceil(widest), word, 12)
    return wanted, wanted if tidy.numeric[at] else min(wanted, max(word, _NARROWEST_TEXT))


def _pages(tidy: TidyTable, widths: dict[int, int]) -> Iterator[list[list[Cell]]]:
    page: list[list[Cell]] = []
    lines = 0
    for row in tidy.rows:
        # Lines that are broken between words are seldom full.
        height = max(math.ceil((_points(row[at].text) / width) ** 1.2) for at, width in widths.items()) or 1
        if page and lines + height > _LINES_A_PAGE:
            yield page
            page, lines = [], 0
        page.append(row)
        lines += height
    yield page


def _tabular(tidy: TidyTable, widths: dict[int, int], rows: list[list[Cell]]) -> str:
    marked = {at for at in widths if any(row[at].is_marked for row in tidy.rows)}

    def line(cells: list[Cell], marked: set[int]) -> str:
        texts = []
        for at, width in widths.items():
            text = _text(cells[at].text, width)
            text = f"\\textbf{{{text}}}" if cells[at].is_best else text
            text += r"\rlap{$^\dagger$}" * cells[at].is_marked + r"\kern4pt{}" * (at in marked)
            texts.append(f"\\ragged{'left' if tidy.numeric[at] else 'right'} {text}")
        return " & ".join(texts) + " \\tabularnewline\n"

    columns = "".join(f"p{{{width}pt}}" for width in widths.values())
    head = line([Cell(_printable(text)) for text in tidy.headings], set())
    body = "".join(line(row, marked) for row in rows)
    return f"\\begin{{tabular}}{{@{{}}{columns}@{{}}}}\n{_RULE}{head}{_RULE}{body}\\hline\n\\end{{tabular}}"


@cache
def _points(text: str) -> float:
    return sum(_WIDTHS.get(char, 7.2) for char in text)


@cache
def _text(text: str, width: int) -> str:
    """A word that is wider than its column may break anywhere, since TeX cannot hyphenate a name or an id."""
    words = (
        (r"\allowbreak{}" if _points(word) > width else "").join(
            _SIGNS.get(char) or latex_text(char) for char in word
        )
        for word in text.split(" ")
    )
    return re.sub("-(?=-)", "-{}", " ".join(words))


def _printable(text: str) -> str:
    """pdflatex stops at a character that its fonts lack, so such a one is given by its code."""

    def is_known(char: str) -> bool:
        return char in _SIGNS or (
            char < "\u0180" and bool(_ACCENTED.fullmatch(unicodedata.normalize("NFD", char)))
        )

    text = unicodedata.normalize("NFC", shown(text))
    return re.sub(
        r"[^ -~]", lambda found: found[0] if is_known(found[0]) else f"[U+{ord(found[0]):04X}]", text
    )
