"""The `[memory]` section of an experiment."""

from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from crag_assets.config import Config
from crag_assets.llm.config import ModelConfig
from crag_assets.meminsight.annotate import AnnotationConfig, Order
from crag_assets.meminsight.answer import AnswerPrompts
from crag_assets.meminsight.recommend import MemoryRecommendConfig
from crag_assets.meminsight.returning import ReturningConfig
from crag_assets.meminsight.summarise import SummaryConfig
from crag_assets.memory.search.config import SearchConfig

System = Literal[
    "bm25",
    "bm25_neighbours",
    "dense",
    "rank_fusion",
    "hybrid",
    "hybrid_fitted",
    "recent",
    "zero_shot",
    "history",
    "meminsight_comprehensive",
    "meminsight_attribute",
    "meminsight_mean",
    "meminsight_whole",
    "meminsight_events",
    "meminsight_events_dialogue",
]


class AnswerConfig(Config):
    k: int = Field(5, ge=1, le=1000)
    """Retrieved turns that the model answers from."""
    systems: tuple[System, ...] = ("history", "dense", "hybrid", "meminsight_whole")
    """Those of `memory.systems` that go on to answer, at a request a question. The rest get evidence recall."""
    prompts: AnswerPrompts = AnswerPrompts()
    """What the answering model is told."""


class MemoryConfig(Config):
    """MemInsight's tasks, and what the recommender remembers."""

    dataset: Literal["locomo", "longmemeval", "chats", "redial", "llm_redial"] = "locomo"
    """`locomo`, or any file in its format, is for questions and summaries; `longmemeval` and your own `chats`,
    for questions; the others, for recommendation."""
    path: Path | None = None
    """For `locomo` and `longmemeval`, the file; by default the public one, of size S. For `chats`, the folder
    with the tables `turns` and `questions`. For `llm_redial`, one domain's folder."""
    tasks: tuple[Literal["answer", "summarise"], ...] = Field(("answer", "summarise"), min_length=1)
    """For `locomo`: question answering, event summaries, or both."""
    systems: tuple[System, ...] = Field(get_args(System), min_length=1)
    """The systems to compare. Each task takes those that apply to it."""
    orders: tuple[Order, ...] = Field(("priority",), min_length=1)
    """Orders to annotate in: `priority`, `basic` or both. Each is a pass over the memories."""
    other_annotators: tuple[ModelConfig, ...] = ()
    """More annotating models to compare with `stage_models.annotate`. Each is a pass over the memories."""
    conversations: int | None = Field(None, ge=1)
    """The LLM stages get only the first so many. By default all, or 1 when the annotator is embedded."""
    sessions: int | None = Field(None, ge=1)
    """The LLM stages get only the first so many of each. By default all, or 2 when the annotator is embedded."""
    max_chars: int | None = Field(None, ge=500)
    """Room for memories in one prompt; past it the oldest or lowest ranked are left out, and counted. By
    default there is no limit, but an embedded model gets twice its `context_tokens`."""
    annotation: AnnotationConfig = AnnotationConfig()
    """How memories and queries get their attributes."""
    search: SearchConfig = SearchConfig()
    """The searches that need no LLM."""
    answer: AnswerConfig = AnswerConfig()
    """Question answering."""
    summarise: SummaryConfig = SummaryConfig()
    """Event summaries."""
    recommend: MemoryRecommendConfig = MemoryRecommendConfig()
    """Recommendation from memory."""
    returning: ReturningConfig = ReturningConfig()
    """What the system `crag_memory` remembers of a returning user."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.dataset == "llm_redial" and self.path is None:
            raise ValueError(
                "set path to one domain's folder of LLM-REDIAL, which its authors give on request"
            )
        if self.dataset == "chats" and self.path is None:
            raise ValueError("set path to the folder with the tables turns and questions")
        if self.dataset == "redial" and self.path is not None:
            raise ValueError("redial is read from the data folder, not from path")
        if self.answer.k > self.search.depth:
            raise ValueError(f"answer.k is {self.answer.k}: raise search.depth to at least that")
        return self
