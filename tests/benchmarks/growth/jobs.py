"""The jobs that are timed on each input."""

import json
import re
import shutil
import time
from contextlib import contextmanager

import requests

import crag_assets
from crag_assets.experiment.loading import BUNDLED
from tests.benchmarks.growth.inputs import Inputs
from tests.benchmarks.growth.timing import timed
from tests.support.llm_server import LlmServer
from tests.support.scripted import Scripted

INPUTS = (
    *("many", "interfaces", "long", "own_files", "months", "sweep", "ranker", "blend", "long_blend"),
    *("baselines", "long_baselines", "chat", "memory"),
)
OWN = '[data]\ncatalog = "items.csv"\ndialogues = "dialogues.jsonl"\n'
NO_LLM = 'model = "none"\nsystems = ["popularity", "ease"]\n'
RANKER = 'model = "none"\nsystems = ["ranker"]\n'
OWN_STEP = f"""
plugin_files.rare_first = []
steps.rare_first = {{ function = "{BUNDLED}/own_step/steps.py:rare_first", settings = {{ weight = 0.5 }} }}
system.rare = {{ retriever = "ease", steps = ["rare_first"] }}
"""
SWEEP = 'systems = ["popularity", "ease", "crag", "rare"]\nrepeats = 2\nsweep.k = [10, 20]' + OWN_STEP
TINY_UNICRS = """
unicrs.folder = "models"
unicrs.language_model = "decoder"
unicrs.text_encoder = "encoder"
unicrs.tokens = 40
unicrs.pretraining_epochs = 0
"""
RUN, LAUNCH = ["crag", "run", "job.toml"], ["dg", "launch", "--job", "run_job"]
ANALYSES = {
    "crag run, unchanged": RUN,
    "crag sql miss_counts": ["crag", "sql", "miss_counts"],
    "crag compare": ["crag", "compare", "job/ease", "job/popularity"],
    "crag report": ["crag", "report"],
    "crag export": ["crag", "export", "exported"],
    "Python: table('rankings')": ["python", "-c", "import crag_assets; crag_assets.table('rankings')"],
    "crag gc": ["crag", "gc", "--yes"],
}
ANSWER_CHATS = """
import json, crag_assets
with crag_assets.Recommender() as recommender:
    for line in open("dialogues.jsonl"):
        recommender.recommend(json.loads(line)["messages"])
"""
REMEMBER_CHAT = """
import json, crag_assets
with crag_assets.Memory() as memory:
    for message in json.load(open("dialogues.jsonl"))["messages"]:
        if message["role"] == "user":
            memory.search(message["content"], user="ada")
        memory.add(message, user="ada", session="chat")
"""


class Jobs(Inputs):
    """Has a method for each of `INPUTS`, which takes 1 or 10."""

    def __init__(self, folder):
        super().__init__(folder)
        self.figures = {}

    def do(self, name, words, typed=""):
        with timed(words, self.folder, self.figures, name) as process:
            process.stdin.write(typed.encode())

    def run(self, settings, name="crag run"):
        (self.folder / "job.toml").write_text(settings)
        self.do(name, RUN)

    def analyse(self):
        for name, words in ANALYSES.items():
            self.do(name, words)

    @contextmanager
    def scripted_model(self):
        """Gives the settings that name a scripted LLM."""
        with LlmServer(Scripted(self.titles)) as server:
            yield f'model = {{ name = "scripted", base_url = "{server.base_url}" }}\nlimits.usd = 10000\n'

    def serve(self, name, chats):
        with timed(["crag", "serve", "--port", "0"], self.folder, self.figures, name) as server:
            try:
                while not (url := re.search(r"http://\S+", (self.folder / "log").read_text())):
                    assert server.poll() is None
                    time.sleep(0.05)
                for chat in chats:
                    requests.post(f"{url[0]}/recommend", json=chat, timeout=600).raise_for_status()
            finally:
                server.terminate()

    def train_baselines(self):
        from tests.support.language_models import write_models

        write_models(self.folder / "models")
        self.run('model = "none"\nsystems = ["popularity"]\n' + OWN, "crag run: popularity")
        for name in ("redial_autoencoder", "kbrd", "kgsf", "unicrs"):
            settings = f'model = "none"\nsystems = ["{name}"]\n{name}.epochs = 1\n'
            self.run(settings + TINY_UNICRS * (name == "unicrs") + OWN, f"then {name}")

    def many(self, times):
        """10,000 and 100,000 dialogues of 6 messages"""
        self.dialogues(10_000 * times, 6)
        self.run(NO_LLM + OWN)
        self.analyse()

    def interfaces(self, times):
        """The same job on those dialogues, through each interface"""
        self.dialogues(10_000 * times, 6)
        (self.folder / "job.toml").write_text(NO_LLM + OWN)
        python = ["python", "-c", "import crag_assets; crag_assets.run('job.toml')"]
        for name, words in {"crag run": RUN, "Python: run": python, "dg launch": LAUNCH}.items():
            self.do(name, words)
            shutil.rmtree(self.folder / "home/store")

    def long(self, times):
        """20 dialogues of 150 and 1,500 messages"""
        self.dialogues(20, 150 * times)
        self.run(NO_LLM + OWN)
        self.analyse()

    def own_files(self, times):
        """A CSV log of 10,000 and 100,000 dialogues, to which a step of one's own and outside lists are added"""
        self.message_log(10_000 * times, 6)
        data = OWN.replace("dialogues.jsonl", "messages.csv")
        self.run(NO_LLM + data)
        self.run('model = "none"\nsystems = ["ease", "rare"]' + OWN_STEP + data, "then an own step")
        turns = crag_assets.sql("SELECT turn_id FROM queries ORDER BY turn_id", home=self.folder / "home")
        self.outside_lists(turns["turn_id"])
        self.run(NO_LLM + 'outside.mine.path = "lists.csv"\n' + data, "then outside lists")

    def months(self, times):
        """12 months of 300 and 3,000 Reddit threads"""
        records = [record for month in range(1, 12) for record in self.month(month, 300 * times)]
        self.run(NO_LLM + '[data]\nkind = "reddit"\ndumps = "dumps"\ncatalog = "items.csv"')
        self.month(12, 300 * times)
        self.do("dg launch: one month more", LAUNCH)
        self.do("crag export", ANALYSES["crag export"])
        self.deletions(records)
        self.do("crag run: deletions", RUN)
        self.do("crag gc", ANALYSES["crag gc"])

    def sweep(self, times):
        """CRAG and a step of one's own, at two k and two repeats, on 100 and 1,000 turns"""
        self.dialogues(6000, 6)
        with self.scripted_model() as model:
            self.run(f"{model}turns = {100 * times}\n{SWEEP}{OWN}")
            self.analyse()

    def ranker(self, times):
        """The ranker, on 10,000 and 100,000 dialogues of 6 messages"""
        self.dialogues(10_000 * times, 6)
        self.run(RANKER + OWN)

    def blend(self, times):
        """The ranker and the blend, on 500 and 5,000 dialogues of 6 messages"""
        self.dialogues(500 * times, 6)
        with self.scripted_model() as model:
            self.run(f'{model}systems = ["ranker", "blend"]\n{OWN}')

    def long_blend(self, times):
        """The ranker, CRAG and the blend, on 10 dialogues of 150 and 1,500 messages"""
        self.dialogues(10, 150 * times)
        with self.scripted_model() as model:
            self.run(f'{model}systems = ["ranker", "crag", "blend"]\n{OWN}')

    def baselines(self, times):
        """One epoch of each baseline, on 1,000 and 10,000 dialogues; UniCRS has tiny models; needs PyTorch"""
        self.dialogues(1000 * times, 6)
        self.train_baselines()

    def long_baselines(self, times):
        """The same, on 10 dialogues of 150 and 1,500 messages"""
        self.dialogues(10, 150 * times)
        self.train_baselines()

    def chat(self, times):
        """The ranker answers chats of 20 and 200 messages, which is the longest that it accepts"""
        self.dialogues(1000, 6)
        self.run(RANKER + OWN)
        self.dialogues(100, 20 * times - 1)
        chats = [json.loads(line)["messages"] for line in (self.folder / "dialogues.jsonl").open()]
        said = [message["content"] for message in chats[0][::2]]
        self.do("crag recommend: as one text", ["crag", "recommend", " ".join(said)])
        self.do("crag chat: one whole chat", ["crag", "chat"], "\n".join(said))
        self.do("Recommender: 100 chats", ["python", "-c", ANSWER_CHATS])
        self.serve("HTTP: 100 chats", [{"messages": messages} for messages in chats])

    def memory(self, times):
        """A chat of 150 and 1,500 messages is added as it goes, with a search before each of the user's"""
        self.dialogues(1, 150 * times)
        self.do("Python: Memory", ["python", "-c", REMEMBER_CHAT])
