import logging
import weakref

import numpy as np
import pytest

from videotovecs.exceptions import ModelError
from videotovecs.inference.registry import CONVPOOL
from videotovecs.inference.runtime.device import RuntimeConfig, select_device
from videotovecs.inference.runtime.onnx_session import onnxruntime
from videotovecs.inference.runtime.session import ModelSession, open_session
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.settings import Settings

GRAPH = CONVPOOL.graph
CPU_RUNTIME = RuntimeConfig("cpu", 1)
CROPS = np.random.default_rng(0).integers(0, 256, (5, 32, 32, 3), dtype=np.uint8)


@pytest.fixture
def weights_path():
    return ModelCache.from_settings(Settings()).fetch_file(CONVPOOL)


@pytest.fixture(params=["CPU build", "GPU build that falls back"])
def cuda_failure_cause(request, monkeypatch):
    """Make CUDA unavailable, and return the cause that the error must contain."""
    is_cpu_build = request.param == "CPU build"
    session_class, cpu_providers = onnxruntime.InferenceSession, ["CPUExecutionProvider"]
    providers = cpu_providers if is_cpu_build else ["CUDAExecutionProvider", *cpu_providers]

    def create_cpu_session(model, options, *_, **__):
        return session_class(model, options, cpu_providers)

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: providers)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load libcublas"))
    monkeypatch.setattr(onnxruntime, "InferenceSession", create_cpu_session)
    return "no CUDA provider" if is_cpu_build else "libcublas"


def test_cuda_never_falls_back_to_the_cpu(cuda_failure_cause, weights_path):
    with pytest.raises(ModelError, match=cuda_failure_cause):
        select_device("cuda")
    with pytest.raises(ModelError, match=cuda_failure_cause):
        open_session(GRAPH, weights_path, RuntimeConfig("cuda", 1))


def test_auto_logs_the_cpu_fallback_and_for_a_gpu_build_its_cause(cuda_failure_cause, caplog):
    with caplog.at_level(logging.INFO):
        assert select_device("auto") == "cpu"

    assert "Models run on the CPU" in caplog.text
    assert (cuda_failure_cause in caplog.text) == (cuda_failure_cause == "libcublas")


def test_a_session_is_shared_and_then_freed(weights_path):
    session = open_session(GRAPH, weights_path, RuntimeConfig("cpu", 3))
    assert open_session(GRAPH, weights_path, RuntimeConfig("cpu", 3)) is session

    reference = weakref.ref(session)
    del session
    assert reference() is None


@pytest.mark.parametrize("batch_size", [2, 5, 8])
def test_padding_a_batch_does_not_change_the_outputs(weights_path, batch_size):
    session = open_session(GRAPH, weights_path, CPU_RUNTIME)

    np.testing.assert_allclose(session.run(CROPS, batch_size), session.run(CROPS, 1), atol=1e-5)


def test_fp16_is_close_but_not_equal_to_fp32(weights_path):
    (expected,) = open_session(GRAPH, weights_path, CPU_RUNTIME).run(CROPS, 1)
    (actual,) = open_session(GRAPH, weights_path, RuntimeConfig("cpu", 1, "fp16")).run(CROPS, 1)

    assert actual.dtype == np.float32
    assert 0 < np.linalg.norm(actual - expected) < 0.01 * np.linalg.norm(expected)


def test_weights_load_through_a_symbolic_link(weights_path, tmp_path):
    (tmp_path / "link.safetensors").symlink_to(weights_path)

    (vectors,) = open_session(GRAPH, tmp_path / "link.safetensors", CPU_RUNTIME).run(CROPS, 1)

    assert vectors.shape == (5, 128)


@pytest.mark.parametrize(
    "message",
    [
        "Failed to allocate memory for requested buffer of size 1073741824",
        "CUDA failure 2: out of memory",
        "CUBLAS failure 3: CUBLAS_STATUS_ALLOC_FAILED",
    ],
)
def test_out_of_memory_lowers_the_batch_size(weights_path, monkeypatch, message):
    session = ModelSession(GRAPH, weights_path, CPU_RUNTIME)
    expected, batch_sizes, max_batch_size = session.run(CROPS, 1), [], 2
    original_run = onnxruntime.InferenceSession.run

    def run_with_memory_limit(self, output_names, inputs):
        batch_sizes.extend(map(len, inputs.values()))
        if batch_sizes[-1] > max_batch_size:
            raise RuntimeError(message)
        return original_run(self, output_names, inputs)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", run_with_memory_limit)
    for _ in range(2):
        np.testing.assert_allclose(session.run(CROPS, 8), expected, atol=1e-5)
    assert batch_sizes == [8, 4, *[2] * 6]

    max_batch_size = 0
    with pytest.raises(RuntimeError, match=message):
        session.run(CROPS, 8)
