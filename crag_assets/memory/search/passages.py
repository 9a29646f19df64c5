"""Cuts a long text into passages, since one vector blurs it and a model reads only so far."""

from semantic_text_splitter import TextSplitter

LONGEST_PASSAGE = 600
"""In bytes of UTF-8, which follow a model's tokens across scripts better than letters do: some 100 English
words, or 200 Chinese characters."""


def size_of(text: str) -> int:
    return len(text.encode(errors="replace"))


_splitter = TextSplitter.from_callback(size_of, LONGEST_PASSAGE)


def passages(text: str) -> list[str]:
    """Whole paragraphs or sentences where they fit. A short text is its own only passage."""
    is_long = size_of(text) > LONGEST_PASSAGE
    return (is_long and _splitter.chunks(text.encode(errors="replace").decode())) or [text]
