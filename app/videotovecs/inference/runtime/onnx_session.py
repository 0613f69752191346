"""Creates ONNX Runtime sessions. No other module imports `onnxruntime`."""

import io
import os
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
from numpy.typing import NDArray

from videotovecs.exceptions import ModelError, summarize_exception

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read at import.
import onnxruntime

Device = Literal["cpu", "cuda"]

_CUDA_PROVIDER = "CUDAExecutionProvider"
_CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC", "arena_extend_strategy": "kSameAsRequested"}


class OnnxSession:
    """Runs `model`, whose external data is in `weights_directory`. Thread-safe."""

    def __init__(
        self, model: onnx.ModelProto, weights_directory: Path, device: Device, thread_count: int
    ) -> None:
        options = _build_session_options(thread_count)
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(weights_directory)
        )
        self._session = _create_session(model, options, device)

    def run(self, inputs: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
        outputs: list[NDArray[Any]] = self._session.run(None, inputs)
        return outputs


def convert_to_fp16(model: onnx.ModelProto, weights_directory: Path) -> onnx.ModelProto:
    """Return `model` with embedded float16 weights, and unchanged input and output types."""
    from onnxruntime.transformers.float16 import convert_float_to_float16

    onnx.load_external_data_for_model(model, str(weights_directory))
    converted_model: onnx.ModelProto = convert_float_to_float16(model, keep_io_types=True)
    return converted_model


def has_cuda_provider() -> bool:
    return _CUDA_PROVIDER in onnxruntime.get_available_providers()


def check_cuda() -> None:
    """Raise `ModelError` unless a convolution runs on CUDA, which also requires cuDNN."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        probe (float[1, 1, 3, 3] x) => (float[1, 1, 1, 1] y) { y = Conv(x, x) }
    """)
    session = _create_session(model, _build_session_options(thread_count=1), "cuda")
    try:
        session.run(None, {"x": np.ones((1, 1, 3, 3), np.float32)})
    except Exception as error:  # ONNX Runtime's exceptions have no common base class.
        raise _build_cuda_error(summarize_exception(error)) from error


def _build_session_options(thread_count: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.inter_op_num_threads = 1
    # Decoder processes share the cores, so idle threads must not spin.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A memory pattern allocates one more block for each input shape, and the arena never frees it.
    options.enable_mem_pattern = False
    return options


def _create_session(model: onnx.ModelProto, options: Any, device: Device) -> Any:
    serialized_model = model.SerializeToString()
    if device == "cpu":
        return onnxruntime.InferenceSession(serialized_model, options, ["CPUExecutionProvider"])
    if not has_cuda_provider():
        raise _build_cuda_error("this build of ONNX Runtime has no CUDA provider")
    try:
        # `preload_dlls` reports a library that fails to load on stdout, and raises nothing.
        with redirect_stdout(io.StringIO()) as preload_output:
            onnxruntime.preload_dlls()
        session = onnxruntime.InferenceSession(
            serialized_model, options, [(_CUDA_PROVIDER, _CUDA_OPTIONS)], enable_fallback=False
        )
    except Exception as error:
        raise _build_cuda_error(summarize_exception(error)) from error
    if _CUDA_PROVIDER not in session.get_providers():
        first_line = preload_output.getvalue().partition("\n")[0]
        raise _build_cuda_error(first_line or "ONNX Runtime could not start its CUDA provider")
    return session


def _build_cuda_error(cause: str) -> ModelError:
    return ModelError(
        f"CUDA does not load: {cause}. It needs onnxruntime-gpu instead of onnxruntime, "
        "an NVIDIA driver, CUDA 13 and cuDNN 9; or set VIDEOTOVECS_DEVICE=cpu."
    )
