"""Decoding a query image, with bounded memory."""

from itertools import product
from math import ceil
from typing import IO

import numpy as np
from PIL import Image, ImageOps

from videotovecs.algorithms.types import RgbImage
from videotovecs.exceptions import InvalidInputError, TooLargeError

_FORMATS = ("JPEG", "PNG", "WEBP")
_MAX_SIDE = 1024
"""In pixels: several times the encoder's input, and enough to find letterbox bars."""
_TILE_SIDE = 128


def load_image(file: IO[bytes], max_pixels: int) -> RgbImage:
    """Return the image upright and in RGB, as a browser displays it on white."""
    too_large_error = TooLargeError(
        "resolution_too_high",
        f"The image has over {max_pixels} pixels (VIDEOTOVECS_MAX_PICTURE_PIXELS). Downscale it.",
    )
    try:
        with Image.open(file, formats=_FORMATS) as source:
            if source.width * source.height > max_pixels:
                raise too_large_error
            source.draft("RGB", (_MAX_SIDE, _MAX_SIDE))
            image = _downscale_image(source)
            image.info = source.info  # It holds the EXIF orientation.
            image = ImageOps.exif_transpose(image)
    except Image.DecompressionBombError:
        raise too_large_error from None
    except (OSError, ValueError, SyntaxError):
        detail = "The file is not a complete JPEG, PNG or WebP image. Save it as one of those."
        raise InvalidInputError("not_a_picture", detail) from None
    background = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(background, image).convert("RGB"))


def _downscale_image(image: Image.Image) -> Image.Image:
    """Return an RGBA copy whose sides are from 1 to `_MAX_SIDE` pixels.

    It converts and reduces one tile at a time, so that no full-size copy of `image` is allocated.
    """
    scale = min(_MAX_SIDE / max(image.size), 1)
    width, height = (max(round(side * scale), 1) for side in image.size)
    x_factor, y_factor = max(image.width // (2 * width), 1), max(image.height // (2 * height), 1)
    reduced = Image.new("RGBA", (ceil(image.width / x_factor), ceil(image.height / y_factor)))
    for y, x in product(range(0, reduced.height, _TILE_SIDE), range(0, reduced.width, _TILE_SIDE)):
        right = min((x + _TILE_SIDE) * x_factor, image.width)
        bottom = min((y + _TILE_SIDE) * y_factor, image.height)
        tile = image.crop((x * x_factor, y * y_factor, right, bottom))
        if tile.mode.startswith("I"):  # Converting would clip 16-bit gray to white.
            tile = Image.fromarray((np.asarray(tile) >> 8).astype(np.uint8))
        reduced.paste(tile.convert("RGBA").reduce((x_factor, y_factor)), (x, y))
    return reduced.resize((width, height))
