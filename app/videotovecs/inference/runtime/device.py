"""Selects the device, the precision and the batch sizes of inference."""

import logging
import platform
from dataclasses import dataclass
from typing import Literal

from videotovecs.exceptions import ModelError
from videotovecs.inference.runtime.onnx_session import Device, check_cuda, has_cuda_provider

logger = logging.getLogger(__name__)

Precision = Literal["fp32", "fp16", "bf16"]

_GPU_BATCH_SIZE = 8
"""Keyframes or texts per run. It is halved after an out-of-memory error."""
_GPU_CROP_BATCH_SIZE = 64
"""Object crops per run. A keyframe has several, and each is far smaller than the keyframe."""


@dataclass(frozen=True)
class RuntimeConfig:
    device: Device
    thread_count: int
    precision: Precision = "fp32"
    stream_count: int = 1
    """The number of batches that callers run concurrently."""

    @property
    def batch_size(self) -> int:
        """Keyframes per run. On a CPU, a larger batch uses more memory and is no faster."""
        return _GPU_BATCH_SIZE if self.device == "cuda" else 1

    @property
    def crop_batch_size(self) -> int:
        return _GPU_CROP_BATCH_SIZE if self.device == "cuda" else 1


def select_precision(device: Device, requested: Literal["auto", "fp32", "fp16"]) -> Precision:
    """On a GPU, fp16 is opt-in, because its parity with fp32 must be checked on that GPU."""
    if device == "cuda":
        return "fp16" if requested == "fp16" else "fp32"
    if requested == "fp32" or platform.machine() != "x86_64":
        return "fp32"
    from videotovecs.inference.runtime.openvino_session import has_native_bf16

    return "bf16" if has_native_bf16() else "fp32"


def select_device(requested: Literal["auto", "cpu", "cuda"]) -> Device:
    """Return `cuda` only if a convolution runs on it. Only `auto` falls back to the CPU."""
    if requested == "cpu":
        return "cpu"
    try:
        check_cuda()
    except ModelError as error:
        if requested == "cuda":
            raise
        # The cause matters only to users who installed the GPU build.
        logger.info("Models run on the CPU.%s", f" {error}" if has_cuda_provider() else "")
        return "cpu"
    logger.info("Models run on CUDA.")
    return "cuda"
