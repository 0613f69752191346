"""Runs the ONNX graphs on OpenVINO, which is about twice as fast on a CPU with bfloat16."""

import sys
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

# OpenVINO imports its model converter if it can, and that import sends telemetry.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
import openvino  # noqa: E402


@cache
def has_native_bf16() -> bool:
    return bool(
        openvino.Core().get_property("CPU", "INFERENCE_PRECISION_HINT") == openvino.Type.bf16
    )


class OpenVinoSession:
    """Runs `stream_count` requests concurrently in bfloat16, dividing the threads among them."""

    def __init__(
        self, model: onnx.ModelProto, weights_path: Path, thread_count: int, stream_count: int
    ) -> None:
        core = openvino.Core()
        options = {
            "INFERENCE_PRECISION_HINT": "bf16",
            "INFERENCE_NUM_THREADS": thread_count,
            "NUM_STREAMS": min(stream_count, thread_count),
            "ENABLE_HYPER_THREADING": True,
            "ENABLE_CPU_PINNING": False,  # Decoder processes and the database share the cores.
        }
        openvino_model = _read_model_with_mapped_weights(core, model, weights_path)
        self._compiled_model = core.compile_model(openvino_model, "CPU", options)
        self._thread_local = threading.local()

    def run(self, inputs: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
        if not hasattr(self._thread_local, "request"):
            self._thread_local.request = self._compiled_model.create_infer_request()
        request = self._thread_local.request
        request.start_async(inputs)
        request.wait()
        return [tensor.data.copy() for tensor in request.output_tensors]


def _read_model_with_mapped_weights(core: Any, model: onnx.ModelProto, weights_path: Path) -> Any:
    """Convert `model`, with constants that are backed by a memory map of `weights_path`.

    OpenVINO resolves external data only for a graph that it reads from a file. The initializers
    are therefore declared as inputs, and replaced after the conversion.
    """
    mapped_file = np.memmap(weights_path, np.uint8, mode="c")
    arrays = {}
    for tensor in model.graph.initializer:
        offset_bytes = onnx.external_data_helper.ExternalDataInfo(tensor).offset or 0
        values = np.frombuffer(mapped_file, np.float32, int(np.prod(tensor.dims)), offset_bytes)
        arrays[tensor.name] = values.reshape(tensor.dims)
        value_info = onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        model.graph.input.append(value_info)
    model.graph.ClearField("initializer")
    openvino_model = core.read_model(model.SerializeToString())
    for parameter in openvino_model.get_parameters():
        if parameter.friendly_name in arrays:
            constant = openvino.op.Constant(arrays[parameter.friendly_name], shared_memory=True)
            parameter.output(0).replace(constant.output(0))
            openvino_model.remove_parameter(parameter)
    return openvino_model
