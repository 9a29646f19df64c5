"""Seeded, synthetic input files."""

import itertools
import json
import random

import pandas as pd
from wordfreq import top_n_list

from tests.support.dumps import thread, write_dump

ITEMS, TASTES = 3000, 30
WORDS = [word for word in top_n_list("en", 20_000) if word.isalpha()]
GENRES = ["comedy", "horror", "drama", "action", "romance", "thriller"]


class Inputs:
    """Writes a catalogue, and then messages in which each dialogue keeps mostly to one taste."""

    def __init__(self, folder):
        self.folder, self.dice = folder, random.Random(0)
        self.titles = [" ".join(self.dice.sample(WORDS[5000:], 2)).title() for _ in range(ITEMS)]
        items = [
            (title, self.dice.randint(1950, 2020), self.dice.choice(GENRES), self.prose())
            for title in self.titles
        ]
        pd.DataFrame(items, columns=["title", "year", "genres", "plot"]).to_csv(
            folder / "items.csv", index_label="item_id"
        )

    def prose(self):
        return " ".join(self.dice.choices(WORDS[:2000], k=self.dice.randint(4, 20)))

    def texts(self, count):
        taste = self.dice.randrange(TASTES)
        for n in range(count):
            title = self.titles[(taste * 100 + int(self.dice.expovariate(1 / (20 + count / 3)))) % ITEMS]
            named = f'You could try "{title}".' if n % 2 else f'I loved "{title}".'
            yield f"{named} {self.prose()}" if self.dice.random() < 0.6 else self.prose()

    def messages(self, count):
        roles = itertools.cycle(["user", "assistant"])
        return [{"role": next(roles), "content": text} for text in self.texts(count)]

    def dialogues(self, count, length):
        lines = (json.dumps({"id": n, "messages": self.messages(length)}) + "\n" for n in range(count))
        (self.folder / "dialogues.jsonl").write_text("".join(lines))

    def message_log(self, count, length):
        """Writes a CSV with a row for each message, in order of time, so that the dialogues are interleaved."""
        rows = [
            (f"d{n}", f"u{n // 3}", each["role"], each["content"], 1_600_000_000 + 20 * n + 90 * position)
            for n in range(count)
            for position, each in enumerate(self.messages(length))
        ]
        log = pd.DataFrame(rows, columns=["dialogue_id", "user_id", "role", "text", "time"])
        log["time"] = pd.to_datetime(log["time"], unit="s")
        log.sort_values("time").to_csv(self.folder / "messages.csv", index=False)

    def outside_lists(self, turn_ids):
        """Writes 50 titles for each turn. One title in a hundred has lost a letter."""

        def spelt(title):
            lost = self.dice.randrange(len(title))
            return title[:lost] + title[lost + 1 :] if self.dice.random() < 0.01 else title

        rows = [
            (turn_id, rank, spelt(title))
            for turn_id in turn_ids
            for rank, title in enumerate(self.dice.sample(self.titles, 50), 1)
        ]
        pd.DataFrame(rows, columns=["turn_id", "rank", "title"]).to_csv(
            self.folder / "lists.csv", index=False
        )

    def month(self, month, threads):
        """Writes a month's dump, and returns its records."""
        records = []
        for n in range(threads):
            request, *replies = self.texts(12)
            day = f"2022-{month:02}-{1 + n % 28:02}"
            records += thread(f"m{month}t{n}", day, f"Looking for more. {request}", replies[::2])
        write_dump(self.folder / f"dumps/RC_2022-{month:02}.zst", records)
        return records

    def deletions(self, records):
        """Writes a newer dump, in which one of these comments in twenty is deleted."""
        comments = [each for each in records if "body" in each]
        deleted = [each | {"body": "[deleted]", "retrieved_on": 1_700_000_000} for each in comments[::20]]
        write_dump(self.folder / "dumps/RC_2023-11.zst", deleted)
