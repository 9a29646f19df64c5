"""Settings of the trained baselines. Their defaults are the authors', unless a docstring says otherwise."""

from pathlib import Path

from pydantic import Field

from crag_assets.config import Config


class TrainingConfig(Config):
    epochs: int = Field(30, ge=1)
    """The most passes over the training turns."""
    patience: int = Field(2, ge=1)
    """Training stops after this many passes whose recall on the validation turns is below the best."""
    batch_size: int = Field(256, ge=1)
    """Turns a step. Small data gets fewer, so that a pass has 16 steps."""
    learning_rate: float = Field(0.003, gt=0)
    """Adam's."""
    max_turns: int = Field(100_000, ge=10)
    """Only this many of the newest turns that recommend an item are learnt from."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Seeds the initial weights and the order of training."""


class AutoencoderConfig(TrainingConfig):
    dimensions: int = Field(1000, ge=1)
    """Hidden units."""


class KbrdConfig(TrainingConfig):
    dimensions: int = Field(128, ge=1)
    """Length of an entity's vector."""


class KgsfConfig(KbrdConfig):
    pretraining_epochs: int = Field(3, ge=0)
    """Passes that only align words with entities."""


class UnicrsConfig(TrainingConfig):
    epochs: int = Field(5, ge=1)
    """The most passes over the training turns."""
    batch_size: int = Field(64, ge=1)
    """Turns a step."""
    learning_rate: float = Field(0.0001, gt=0)
    """AdamW's highest. Pre-training has five times as much."""
    pretraining_epochs: int = Field(5, ge=0)
    """Passes in which the model also sees the reply, and predicts its entities."""
    embedding_speed: float = Field(1, gt=0)
    """The entities' embeddings learn at this multiple of the rate. A short run needs more than the paper's 1."""
    language_model: str = "microsoft/DialoGPT-small"
    """The frozen model that is prompted: one of the GPT-2 family, by its name on the Hugging Face hub."""
    text_encoder: str = "FacebookAI/roberta-base"
    """The frozen encoder: one of the RoBERTa family."""
    folder: Path | None = None
    """A folder that holds both models under those names, in place of the hub."""
    layers: int | None = Field(None, ge=1)
    """Use only the first layers of both. By default all."""
    tokens: int = Field(200, ge=4, le=500)
    """How many of the dialogue's last tokens they read."""
    max_cpu_hours: float = Field(4, gt=0)
    """Without a GPU, training stops at once if its first steps show that it would take longer."""

    @property
    def departures(self) -> str:
        """What makes it another model than the paper's."""
        names = ("language_model", "text_encoder", "layers", "tokens", "pretraining_epochs", "epochs")
        changed = (name for name in names if getattr(self, name) != UnicrsConfig.model_fields[name].default)
        return ", ".join(f"{name} = {getattr(self, name)}" for name in changed)
