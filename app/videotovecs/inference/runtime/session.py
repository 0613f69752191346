"""Runs a graph in fixed-size batches on either backend, and shares sessions within a process."""

import logging
import math
import re
import threading
from pathlib import Path
from typing import Any, Protocol
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from videotovecs.inference.registry import GraphSpec
from videotovecs.inference.runtime.device import RuntimeConfig
from videotovecs.inference.runtime.graph_loader import load_linked_graph
from videotovecs.inference.runtime.onnx_session import OnnxSession, convert_to_fp16

logger = logging.getLogger(__name__)

_OUT_OF_MEMORY = re.compile(r"out of memory|failed to allocate|alloc(ation)?_failed", re.IGNORECASE)
"""The messages of ONNX Runtime's arena, CUDA and cuDNN. There is no exception type for them."""


class _Backend(Protocol):
    def run(self, inputs: dict[str, NDArray[Any]]) -> list[NDArray[Any]]: ...


class ModelSession:
    """One graph with its weights, on one device. Thread-safe."""

    def __init__(self, graph: GraphSpec, weights_path: Path, runtime: RuntimeConfig) -> None:
        # ONNX Runtime rejects external data behind a symbolic link to another directory.
        weights_path = weights_path.resolve()
        model = load_linked_graph(graph, weights_path)
        self._input_name = model.graph.input[0].name
        self._max_batch_size = math.inf
        self._backend: _Backend
        if runtime.precision == "bf16" and graph.allows_bf16:
            from videotovecs.inference.runtime.openvino_session import OpenVinoSession

            self._backend = OpenVinoSession(
                model, weights_path, runtime.thread_count, runtime.stream_count
            )
            return
        if runtime.precision == "fp16":
            model = convert_to_fp16(model, weights_path.parent)
        # Each calling thread computes too, in addition to the shared intra-op pool.
        thread_count = max(runtime.thread_count - runtime.stream_count + 1, 1)
        self._backend = OnnxSession(model, weights_path.parent, runtime.device, thread_count)

    def run(
        self, rows: NDArray[Any], batch_size: int, **shared_inputs: NDArray[Any]
    ) -> list[NDArray[Any]]:
        """Return the graph's outputs, each with one row for each of the one or more `rows`.

        The last batch is padded, because a GPU selects its kernels again for each new shape.
        An out-of-memory error halves `batch_size`, for this call and all later ones.
        """
        while True:
            batch_size = int(min(batch_size, self._max_batch_size))
            try:
                return self._run_batches(rows, batch_size, shared_inputs)
            except Exception as error:  # ONNX Runtime's exceptions have no common base class.
                if batch_size == 1 or not _OUT_OF_MEMORY.search(str(error)):
                    raise
                self._max_batch_size = min(self._max_batch_size, batch_size // 2)
                logger.warning("Out of memory. The batch size is now %d.", self._max_batch_size)

    def _run_batches(
        self, rows: NDArray[Any], batch_size: int, shared_inputs: dict[str, NDArray[Any]]
    ) -> list[NDArray[Any]]:
        batch_outputs = []
        for start in range(0, len(rows), batch_size):
            batch = rows[start : start + batch_size]
            if len(batch) < batch_size:
                batch = np.resize(batch, (batch_size, *rows.shape[1:]))
            batch_outputs.append(self._backend.run({self._input_name: batch, **shared_inputs}))
        return [np.concatenate(output)[: len(rows)] for output in zip(*batch_outputs, strict=True)]


_SessionKey = tuple[GraphSpec, Path, RuntimeConfig]
_sessions: WeakValueDictionary[_SessionKey, ModelSession] = WeakValueDictionary()
_sessions_lock = threading.Lock()


def open_session(graph: GraphSpec, weights_path: Path, runtime: RuntimeConfig) -> ModelSession:
    """Return the session shared by callers with equal arguments. The last reference frees it."""
    key = (graph, weights_path, runtime)
    with _sessions_lock:
        session = _sessions.get(key)
        if session is None:
            session = _sessions[key] = ModelSession(graph, weights_path, runtime)
        return session
