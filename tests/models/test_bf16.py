import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from videotovecs.inference.encoders.image_encoder import ImageEncoder
from videotovecs.inference.encoders.text_encoder import TextEncoder
from videotovecs.inference.registry import SIGLIP
from videotovecs.inference.runtime.device import RuntimeConfig, select_precision
from videotovecs.inference.weights.cache import ModelCache
from videotovecs.settings import Settings


@pytest.fixture(autouse=True)
def require_native_bf16():
    if select_precision("cpu", "auto") != "bf16":
        pytest.skip("This CPU has no bfloat16 instructions")


def compute_similarities_to_fp32(encoder_class, inputs):
    cache = ModelCache.from_settings(Settings())
    fp32_vectors, bf16_vectors = (
        encoder_class(cache, SIGLIP, RuntimeConfig("cpu", 2, precision)).encode(inputs)
        for precision in ("fp32", "bf16")
    )
    return (fp32_vectors.astype(float) * bf16_vectors).sum(axis=1)


@pytest.mark.slow
def test_image_embeddings_are_close_but_not_equal_to_fp32(evaluation_data_directory):
    paths = sorted((evaluation_data_directory / "coco").glob("*.jpg"))[:8]
    images = [np.asarray(Image.open(path).convert("RGB")) for path in paths]

    assert 0.999 < compute_similarities_to_fp32(ImageEncoder, images).min() < 0.999999


@pytest.mark.slow
def test_text_embeddings_are_close_but_not_equal_to_fp32():
    texts = ["a dog on a beach", "cooking", ""]

    assert 0.999 < compute_similarities_to_fp32(TextEncoder, texts).min() < 0.999999


def test_fp32_can_be_forced():
    assert select_precision("cpu", "fp32") == "fp32"


def test_telemetry_is_never_imported():
    code = "import sys, videotovecs.inference.runtime.openvino_session; print(*sys.modules)"

    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert "openvino" in module_names
    assert "openvino_telemetry" not in module_names
