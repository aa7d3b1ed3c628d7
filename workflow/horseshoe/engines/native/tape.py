"""Records a model as a list of operations, and passes it to the C++ kernels."""

import math
from typing import Any

import numpy as np

from horseshoe.engines.graph import (
    Dropout,
    Stream,
    Transformer,
    check_examples,
    fused_layout,
    linear_weights,
    table_for,
    threshold,
)
from horseshoe.engines.native.build import Field, load_kernels
from horseshoe.engines.settings import StepSettings
from horseshoe.models.examples import Examples, Padded
from horseshoe.models.settings import Architecture
from horseshoe.models.weights import parameter_count

# These constants, and the order of the fields in each call, must match tape.h.
EMBED, LINEAR, COLUMNS, ROTATE, ATTEND, ADD, NORM, ADD_NORM, LAST, GRU, LSTM = range(11)
_CELLS = {"gru": GRU, "lstm": LSTM}
_ACTIVATIONS = {"relu": 1, "gelu": 2}
_INTEGER_FIELDS = (
    "kind stream width x y z weight bias column activation causal heads uses_table site threshold"
)
_OPERATION = np.dtype(
    [*((name, np.int64) for name in _INTEGER_FIELDS.split()), ("rate", float), ("scale", float)]
)
_NO_DROPOUT = Dropout(0, 0.0)


class Tape:
    """An implementation of the `Operations` in `graph.py` that records instead of computing.

    Each operation returns its own index in the tape, which stands for its output. `predict` and
    `train` then have the kernels replay the tape.
    """

    def __init__(
        self, architecture: Architecture, dtype: str, training: bool, last_only: bool
    ) -> None:
        self._kernels = load_kernels(dtype)
        self._dtype = dtype
        self._architecture = architecture
        self._settings = architecture.settings
        self._layout = fused_layout(architecture)
        self._size = parameter_count(architecture)
        self._recorded: list[dict[str, Any]] = []
        if self._settings.is_transformer:
            Transformer(self, architecture, training).logits(last_only)
        else:
            self._record_recurrent(self._settings.dropout if training else 0.0, last_only)
        names = _OPERATION.names or ()
        rows = [tuple(fields.get(name, 0) for name in names) for fields in self._recorded]
        self._operations = np.array(rows, _OPERATION)

    def inputs(self, examples: Examples, threads: int) -> list[Field]:
        """Returns the fields of the C++ struct `Inputs`: the tape, and the examples."""
        table = table_for(self._architecture, check_examples(self._architecture, examples))
        return [
            *(self._operations, len(self._operations), threads, table.astype(self._dtype)),
            *_padded(examples.tokens),
            *_padded(examples.source),
            *_padded(examples.labels),
            0 if examples.prefixes is None else _integers(examples.prefixes),
        ]

    def predict(self, weights: np.ndarray, examples: Examples, threads: int) -> np.ndarray:
        """Returns the logits, [rows, labels, vocabulary], with zeros past the end of each row."""
        self._check(weights, (self._size,))
        shape = (*examples.labels.values.shape, self._architecture.vocabulary_size)
        logits = np.zeros(shape, self._dtype)
        self._kernels("predict", [*self.inputs(examples, threads), weights, len(examples), logits])
        return logits

    def train(
        self,
        state: np.ndarray,  # [3, parameters], updated in place
        inputs: list[Field],
        settings: StepSettings,
        batches: np.ndarray,  # [steps, rows]
        keys: np.ndarray,  # [steps]
        factors: np.ndarray,  # [steps, 3]
    ) -> np.ndarray:
        """Takes one seed's steps. Returns each step's loss and gradient norm: [steps, 2]."""
        self._check(state, (3, self._size))
        adam = [settings.beta1, settings.beta2, settings.epsilon]
        adam += [settings.weight_decay, settings.coupled_decay]
        optimiser = np.array([*adam, settings.clip or math.inf, settings.label_smoothing], float)
        steps = [_integers(batches), *batches.shape, _integers(keys), factors.astype(float, "C")]
        report = np.empty((len(batches), 2))
        self._kernels("train", [*inputs, state, self._size, optimiser, *steps, report])
        return report

    def embed(self, stream: Stream, learned_positions: str, dropout: Dropout) -> int:
        positions = self._settings.position_encoding
        return self._record(
            EMBED,
            dropout,
            stream=stream,
            weight=self._start("embedding"),
            bias=self._start(learned_positions if positions == "learned" else None),
            uses_table=positions == "sinusoidal",
            scale=self._settings.embedding_scale,
        )

    def linear(self, x: int, name: str, activated: Dropout | None = None) -> int:
        matrix, bias = linear_weights(self._layout, name)
        span, (width, _) = self._layout[matrix]
        return self._record(
            LINEAR,
            activated or _NO_DROPOUT,
            x=x,
            width=width,
            activation=_ACTIVATIONS[self._settings.activation] if activated else 0,
            weight=span.start,
            bias=self._start(bias),
        )

    def project(self, x: int, attention: str, parts: range) -> list[int]:
        width, (_, bias) = self._settings.width, linear_weights(self._layout, attention)
        skipped = parts.start * width
        fused = self._record(
            LINEAR,
            x=x,
            width=len(parts) * width,
            weight=self._start(attention) + skipped * width,
            bias=self._start(bias) + skipped if bias else -1,
        )
        return [self._record(COLUMNS, x=fused, column=n * width) for n in range(len(parts))]

    def rotate(self, x: int) -> int:
        return self._record(ROTATE, x=x, uses_table=True)

    def attend(
        self, query: int, key: int, value: int, causal: bool, alibi: bool, dropout: Dropout
    ) -> int:
        inputs = {"x": query, "y": key, "z": value}
        return self._record(ATTEND, dropout, causal=causal, uses_table=alibi, **inputs)

    def add(self, x: int, branch: int, dropout: Dropout) -> int:
        return self._record(ADD, dropout, x=x, y=branch)

    def norm(self, x: int, name: str) -> int:
        offsets = {"weight": self._start(f"{name}.gain"), "bias": self._start(f"{name}.bias")}
        if self._settings.pre_norm:
            return self._record(NORM, _NO_DROPOUT, x=x, **offsets)
        # Under post-norm, only this norm reads the residual sum `x`, so the two are fused.
        self._recorded[x] |= {"kind": ADD_NORM, **offsets}
        return x

    def last(self, x: int) -> int:
        return self._record(LAST, x=x, stream=Stream.LAST)

    def _record_recurrent(self, rate: float, last_only: bool) -> None:
        """Records the decoder of `models/recurrent.py`, with this rate of dropout."""

        def linear(x: int, matrix: str, bias: str) -> int:
            span, (width, _) = self._layout[matrix]
            return self._record(LINEAR, x=x, width=width, weight=span.start, bias=self._start(bias))

        embedding = {"weight": self._start("embedding.weight"), "bias": -1, "scale": 1}
        x = self._record(EMBED, Dropout(1, rate), stream=Stream.MAIN, **embedding)
        for number in range(self._settings.layers):
            cell = f"decoder.layers.{number}.cell"
            x = self._record(
                _CELLS[self._settings.type],
                Dropout(number + 2, rate),
                x=linear(x, f"{cell}.weight_ih_l0", f"{cell}.bias_ih_l0"),
                weight=self._start(f"{cell}.weight_hh_l0"),
                bias=self._start(f"{cell}.bias_hh_l0"),
            )
        linear(self.last(x) if last_only else x, "output.weight", "output.bias")

    def _start(self, name: str | None) -> int:
        """Returns a weight's offset in the flat vector, or -1 for None."""
        return -1 if name is None else self._layout[name][0].start

    def _record(self, kind: int, dropout: Dropout = _NO_DROPOUT, **fields: Any) -> int:
        """Appends an operation to the tape, and returns its index."""
        if "stream" not in fields:
            fields["stream"] = self._recorded[fields["x"]]["stream"]
        sizes = {"width": self._settings.width, "heads": self._settings.heads}
        mask = {"site": dropout.site, "threshold": threshold(dropout.rate), "rate": dropout.rate}
        self._recorded.append({"kind": kind, "x": -1, "y": -1, "z": -1, **sizes, **mask, **fields})
        return len(self._recorded) - 1

    def _check(self, array: np.ndarray, shape: tuple[int, ...]) -> None:
        if (array.dtype, array.shape, array.flags.c_contiguous) != (self._dtype, shape, True):
            raise TypeError(f"the kernels need a contiguous {self._dtype} array of shape {shape}")


def _padded(padded: Padded | None) -> list[Field]:
    """Returns the fields of the C++ struct `Padded`."""
    if padded is None:
        return [0, 0, 0]
    return [_integers(padded.values), _integers(padded.lengths), padded.values.shape[1]]


def _integers(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, np.int32)
