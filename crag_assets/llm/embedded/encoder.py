"""Runs an ONNX text encoder."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from crag_assets.chunks import chunks
from crag_assets.cores import matrix_threads
from crag_assets.errors import CragError
from crag_assets.llm.config import EmbeddingConfig
from crag_assets.llm.embedded.files import onnx_files

_BATCH_TOKENS = 1024
"""Larger batches spill out of the processor's cache, and run no faster."""
_LONGEST_TOKEN = 100
"""In characters. A very long text is cut by this measure before it is split into tokens."""
_SLOW_FUSIONS = ["SkipLayerNormFusion"]
"""The fused operator takes three times as long as the additions and the normalisation that it replaces."""


class OnnxEncoder:
    def __init__(self, config: EmbeddingConfig) -> None:
        weights, vocabulary = onnx_files(config)
        self._config = config
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            tokenizer = Tokenizer.from_file(vocabulary)
            tokenizer.padding, tokenizer.truncation = None, Truncation(config.max_tokens)
            self._tokenizer = tokenizer.compile()
            self._model = onnxruntime.InferenceSession(
                weights, options, ["CPUExecutionProvider"], disabled_optimizers=_SLOW_FUSIONS
            )
        except Exception as error:  # onnxruntime's errors share no narrower class
            raise CragError(f"Cannot load the embedding model {weights}: {error}") from None
        self._inputs = [one.name for one in self._model.get_inputs()]

    def encode(
        self, texts: Sequence[str]
    ) -> Iterator[tuple[list[int], NDArray[np.int64], NDArray[np.float32]]]:
        """Batches of positions in `texts`, their (texts, tokens) ids and their (texts, tokens, d) vectors.

        A batch holds texts of one length, so nothing is padded and no text's vectors depend on the others.
        """
        longest = self._config.max_tokens * _LONGEST_TOKEN
        clean = [text[:longest].encode(errors="replace").decode() for text in texts]
        token_ids = [encoding.ids for encoding in self._tokenizer.encode_batch(clean)]
        by_length = defaultdict(list)
        for position, one in enumerate(token_ids):
            by_length[len(one)].append(position)
        batches = [
            (batch, np.array([token_ids[position] for position in batch], np.int64))
            for length, positions in sorted(by_length.items())
            for batch in chunks(positions, max(1, _BATCH_TOKENS // length))
        ]
        # A batch for each core is a fifth faster than all cores on one batch.
        with matrix_threads() if len(batches) > 1 else nullcontext() as pool:
            states = (pool.map if pool else map)(self._run, (ids for _, ids in batches))
            for (batch, ids), own in zip(batches, states, strict=True):
                yield batch, ids, own

    def pool(self, states: NDArray[np.float32]) -> NDArray[np.float32]:
        """One vector for each text of a batch, of any length."""
        return states[:, 0] if self._config.pooling == "cls" else states.mean(axis=1)

    def _run(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        try:
            return self._model.run(None, {name: feed[name] for name in self._inputs})[0]
        except Exception as error:
            raise CragError(
                f"{self._config.name} cannot embed a text of {ids.shape[1]} tokens. Check that it is a text "
                f"encoder, and that embedding.max_tokens is within its limit ({type(error).__name__})."
            ) from error
