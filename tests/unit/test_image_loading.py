"""Decoding a search image."""

import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image

from videotovecs.algorithms.letterbox import find_content_region
from videotovecs.services.search.image_loading import load_image

MAX_PIXELS = 64 * 10**6


def decode_image(image, image_format="PNG", **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    file.seek(0)
    return load_image(file, MAX_PIXELS)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1", "I;16"])
@pytest.mark.parametrize("length", [1, 2, 5, 1025, 2000, 60_000, 300_000])
def test_every_degenerate_shape_keeps_pixels_to_encode(length, mode):
    for size in [(length, 1), (1, length), (length, 3), (3, length)]:
        noise = np.random.default_rng(length).integers(0, 256, size[::-1], dtype=np.uint8)
        pixels = decode_image(Image.fromarray(noise).convert(mode), compress_level=0)
        assert max(pixels.shape[:2]) == min(max(size), 1024)
        assert pixels[find_content_region(pixels)].size > 0


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP"])
def test_a_large_image_is_rotated_and_downscaled_without_seams(image_format):
    image = Image.radial_gradient("L").resize((4301, 1500)).convert("RGB")
    image.paste("red", (0, 0, 900, 400))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    expected = np.asarray(image.transpose(Image.Transpose.ROTATE_270).resize((357, 1024)))
    pixels = decode_image(image, image_format, exif=exif)
    assert np.abs(pixels.astype(int) - expected).mean() < 1.5


def test_palette_transparency_becomes_white_and_16_bit_gray_keeps_its_level():
    assert decode_image(Image.new("P", (300, 300)), transparency=0).min() == 255
    assert np.unique(decode_image(Image.new("I;16", (300, 300), 0x4000))).tolist() == [0x40]


MEASURE_PEAK_GROWTH = """
import re, sys
from pathlib import Path
from videotovecs.services.search.image_loading import load_image
def get_peak_bytes():
    return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024
initial_peak_bytes = get_peak_bytes()
with open(sys.argv[1], "rb") as file:
    load_image(file, 64 * 10**6)
print(get_peak_bytes() - initial_peak_bytes)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_decoding_allocates_no_full_size_copy(tmp_path):
    path = tmp_path / "large.png"
    Image.new("RGB", (8000, 8000), "red").save(path, compress_level=1)
    growth_bytes = int(subprocess.check_output([sys.executable, "-c", MEASURE_PEAK_GROWTH, path]))
    assert growth_bytes < 1.5 * 8000 * 8000 * 4
