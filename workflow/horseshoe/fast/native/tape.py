"""Records the Transformer as a list of operations, and hands it to the kernels."""

import ctypes
from ctypes import byref, c_double, c_int64, c_void_p
from typing import Any, ClassVar

import numpy as np

from horseshoe.fast.graph import Dropout, Stream, Transformer, position_table
from horseshoe.fast.native.build import load_kernels
from horseshoe.models.examples import Examples, Padded
from horseshoe.models.settings import Architecture
from horseshoe.models.weights import layout

EMBED, LINEAR, ROTATE, ATTEND, ADD_NORM, LAST = range(6)
_NO_DROPOUT = Dropout(0, 0.0)


class _Operation(ctypes.Structure):
    _fields_: ClassVar = [
        *[(name, c_int64) for name in ("kind", "stream", "width", "x", "y", "z", "weight", "bias")],
        *[(name, c_int64) for name in ("relu", "causal", "heads", "site", "threshold")],
        ("rate", c_double),
        ("table", c_void_p),
    ]


class _Padded(ctypes.Structure):
    _fields_: ClassVar = [("values", c_void_p), ("lengths", c_void_p), ("longest", c_int64)]


class Tape:
    """An activation is the number of the operation that gives it."""

    def __init__(
        self, architecture: Architecture, dtype: str, training: bool, last_only: bool
    ) -> None:
        self._kernels = load_kernels(dtype)
        self._dtype = dtype
        self._settings = architecture.settings
        self._slots = layout(architecture)
        self._table = position_table(architecture).astype(dtype)
        self._recorded: list[_Operation] = []
        Transformer(self, architecture, training).logits(last_only)
        self._operations = (_Operation * len(self._recorded))(*self._recorded)

    def predict(self, weights: np.ndarray, examples: Examples) -> np.ndarray:
        """Logits, [rows, labels, vocabulary]; zeros past the end of a row."""
        logits = np.zeros((*examples.labels.values.shape, self._recorded[-1].width), self._dtype)
        rows = np.arange(len(examples), dtype=np.int32)
        weights_at, logits_at = (_address(array, self._dtype) for array in (weights, logits))
        self._call("predict", examples, weights_at, _address(rows), c_int64(len(rows)), logits_at)
        return logits

    def train(
        self,
        state: np.ndarray,  # [3, parameters], updated in place
        examples: Examples,
        optimiser: tuple[float, ...],  # as `Optimiser` in replay.cpp
        batches: np.ndarray,  # [steps, rows]
        keys: np.ndarray,  # [steps]
        factors: np.ndarray,  # [steps, 3]
    ) -> np.ndarray:
        """Each step's loss and gradient norm, [steps, 2]."""
        report = np.empty((len(batches), 2))
        self._call(
            "train",
            examples,
            *(_address(state, self._dtype), c_int64(state.shape[1])),
            (c_double * len(optimiser))(*optimiser),
            *(_address(batches), *map(c_int64, batches.shape), _address(keys)),
            *(_address(factors, "float64"), _address(report, "float64")),
        )
        return report

    def embed(self, stream: Stream, learned_positions: str, dropout: Dropout) -> int:
        return self._record(
            EMBED,
            dropout,
            stream=stream,
            weight=self._start("embedding"),
            bias=self._start(learned_positions if self._settings.positions == "learned" else None),
            table=self._table.ctypes.data if self._settings.positions == "sinusoidal" else None,
        )

    def linear(
        self, x: int, weight: str, bias: str | None = None, relu: Dropout | None = None
    ) -> int:
        places = {"weight": self._start(weight), "bias": self._start(bias)}
        width = self._slots[weight].shape[0]
        return self._record(
            LINEAR, relu or _NO_DROPOUT, x=x, width=width, relu=bool(relu), **places
        )

    def rotate(self, x: int) -> int:
        return self._record(ROTATE, _NO_DROPOUT, x=x, table=self._table.ctypes.data)

    def attend(
        self, query: int, key: int, value: int, causal: bool, alibi: bool, dropout: Dropout
    ) -> int:
        slopes = self._table.ctypes.data if alibi else None
        return self._record(ATTEND, dropout, x=query, y=key, z=value, causal=causal, table=slopes)

    def add_norm(self, x: int, branch: int, norm: str, dropout: Dropout) -> int:
        gain, bias = self._start(f"{norm}.gain"), self._start(f"{norm}.bias")
        return self._record(ADD_NORM, dropout, x=x, y=branch, weight=gain, bias=bias)

    def last(self, x: int) -> int:
        return self._record(LAST, _NO_DROPOUT, x=x, stream=Stream.LAST)

    def _start(self, name: str | None) -> int:
        return -1 if name is None else self._slots[name].start

    def _record(self, kind: int, dropout: Dropout, **fields: Any) -> int:
        if "stream" not in fields:
            fields["stream"] = self._recorded[fields["x"]].stream
        fields = {"width": self._settings.width, "heads": self._settings.heads, **fields}
        masks = {"site": dropout.site, "threshold": dropout.threshold, "rate": dropout.rate}
        self._recorded.append(_Operation(kind=kind, **masks, **fields))
        return len(self._recorded) - 1

    def _call(self, name: str, examples: Examples, *arguments: Any) -> None:
        parts = (_Padded * 3)(*map(_padded, (examples.tokens, examples.source, examples.labels)))
        tape = (self._operations, c_int64(len(self._operations)))
        if self._kernels[name](*tape, byref(parts), *arguments):
            raise MemoryError


def _padded(padded: Padded | None) -> _Padded:
    if padded is None:
        return _Padded()
    return _Padded(_address(padded.values), _address(padded.lengths), padded.values.shape[1])


def _address(array: np.ndarray, dtype: str = "int32") -> c_void_p:
    if array.dtype != dtype or not array.flags.c_contiguous:
        raise TypeError(f"the kernels need a contiguous {dtype} array")
    return c_void_p(array.ctypes.data)
