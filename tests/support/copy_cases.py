"""Pairs of videos with known shared segments, generated from `actions/`, `clips/` and `msrvtt/`."""

import csv
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from tests.support.video_writer import write_video
from videotovecs.algorithms.types import RgbImage

FPS = 15
FRAME_WIDTH = 320
FRAME_HEIGHT = 240
FRAME_SIZE = (FRAME_WIDTH, FRAME_HEIGHT)
EXCERPT_DURATION_S = 5.0
LONG_SHOT_EXCERPT_DURATION_S = 8.0
INTRO_DURATION_S = 4.0
BODY_DURATION_S = 12
"""The unrelated footage that follows an intro."""
SOURCE_COUNT = 12
"""The number of excerpts from each of the three directories."""

ImageEdit = Callable[[RgbImage], RgbImage]


class ExpectedSegment(NamedTuple):
    query_start_s: float
    other_start_s: float
    duration_s: float


@dataclass(frozen=True)
class CopyCase:
    name: str
    query: Path
    other: Path
    expected_segment: ExpectedSegment | None = None
    """None if the videos must not be reported as copies."""


def crop_image(image: RgbImage, left: float = 0.1, top: float = 0.1) -> RgbImage:
    """Keep 80% of each side. `left` and `top` are fractions of the width and height."""
    height, width = image.shape[:2]
    return image[int(top * height) :, int(left * width) :][: height * 4 // 5, : width * 4 // 5]


def downscale_image(image: RgbImage, height: int = 144) -> RgbImage:
    source_height, source_width = image.shape[:2]
    size = (source_width * height // source_height, height)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def add_bars(image: RgbImage, fraction: float, axis: int) -> RgbImage:
    pad_widths = [(0, 0)] * 3
    pad_widths[axis] = (int(fraction * image.shape[axis]),) * 2
    return np.pad(image, pad_widths)


def recolor_image(image: RgbImage, gains: list[float], gamma: float, lift: float) -> RgbImage:
    curves = 255 * np.linspace(0, 1, 256)[:, None] ** gamma * gains + lift
    return cv2.LUT(image, np.clip(curves, 0, 255).astype(np.uint8)[None])


def draw_overlay(image: RgbImage, box: tuple[float, ...], color: list[int], text: str) -> RgbImage:
    """Fill `box`, which is x0, y0, x1, y1 in fractions of the image, and write `text` in it."""
    height, width = image.shape[:2]
    x0, y0, x1, y1 = (int(value) for value in np.multiply(box, (width, height) * 2))
    result = image.copy()
    result[y0:y1, x0:x1] = color
    text_color = [255 if np.mean(color) < 128 else 0] * 3
    origin, font_scale = (x0 + (x1 - x0) // 8, (y0 + y1) // 2 + 8), min((x1 - x0) / 90, 0.9)
    return cv2.putText(result, text, origin, cv2.FONT_HERSHEY_SIMPLEX, font_scale, text_color, 2)


def build_edits(rng: random.Random) -> dict[str, ImageEdit]:
    """Return each kind of edit by name, with random parameters."""
    color = [rng.choice((0, 60, 200, 255)) for _ in range(3)]
    banner_top = rng.choice((0, 0.7, 0.8))
    logo_left, logo_top = rng.choice((0.03, 0.72)), rng.choice((0.03, 0.72))
    gains = [rng.uniform(0.7, 1.3) for _ in range(3)]
    apply_tint = partial(
        recolor_image, gains=gains, gamma=rng.uniform(0.7, 1.4), lift=rng.uniform(-15, 30)
    )
    logo_box = (logo_left, logo_top, logo_left + 0.25, logo_top + 0.25)
    draw_logo = partial(draw_overlay, box=logo_box, color=color, text="TV")
    banner_box = (0, banner_top, 1, banner_top + 0.2)
    return {
        "re-encoded": lambda image: image,
        "144p": downscale_image,
        "centre crop": crop_image,
        "off-centre crop": partial(crop_image, left=rng.uniform(0, 0.2), top=rng.uniform(0, 0.2)),
        "mirrored": np.fliplr,
        "bars": partial(add_bars, fraction=rng.uniform(0.1, 0.4), axis=rng.randrange(2)),
        "recoloured": apply_tint,
        "banner": partial(draw_overlay, box=banner_box, color=color, text="BREAKING NEWS"),
        "logo": draw_logo,
        "five edits at once": lambda image: downscale_image(
            draw_logo(apply_tint(np.fliplr(crop_image(image))))
        ),
    }


@cache
def get_duration_s(path: Path) -> float:
    with av.open(path) as container:
        return container.duration / av.time_base


@lru_cache(maxsize=4)
def read_frames(
    path: Path, start_s: float, duration_s: float, size: tuple[int, int] | None
) -> list[RgbImage]:
    """Return the frames, resampled to `FPS`. If `size` is None, the aspect ratio is kept."""
    images: list[RgbImage] = []
    total_count = round(duration_s * FPS)
    with av.open(path) as container:
        for frame in container.decode(video=0):
            frame_end_s = frame.time + float(1 / container.streams.video[0].guessed_rate)
            elapsed_count = min(int(np.ceil((frame_end_s - start_s) * FPS)), total_count)
            if elapsed_count > len(images):
                width, height = size or (frame.width * FRAME_HEIGHT // frame.height, FRAME_HEIGHT)
                image = frame.to_ndarray(width=width, height=height, format="rgb24")
                images += [image] * (elapsed_count - len(images))
            if elapsed_count == total_count:
                break
    return images


@dataclass(frozen=True)
class Excerpt:
    path: Path
    start_s: float
    duration_s: float
    edit: ImageEdit = lambda image: image
    size: tuple[int, int] | None = FRAME_SIZE

    def read_frames(self) -> list[RgbImage]:
        frames = read_frames(self.path, self.start_s, self.duration_s, self.size)
        return list(map(self.edit, frames))


def create_title_card(color: list[int], text: str) -> list[RgbImage]:
    background = np.zeros((FRAME_HEIGHT, FRAME_WIDTH, 3), np.uint8)
    return [draw_overlay(background, (0, 0, 1, 1), color, text)] * round(INTRO_DURATION_S * FPS)


@dataclass
class CopyCaseGenerator:
    """The parity of `seed` selects half of `actions/` and `msrvtt/`. Both halves use `clips/`."""

    data_directory: Path
    output_directory: Path
    seed: int
    rng: random.Random = field(init=False)

    def __post_init__(self) -> None:
        self.rng, half = random.Random(self.seed), slice(self.seed % 2, None, 2)
        self.action_paths = self._find_files("actions/*/*.avi")[half]
        self.clip_paths = [path for path in self._find_files("clips/*.*") if path.suffix != ".md"]
        self.static_camera_paths = self._find_files("clips/*-detection.mp4")
        msrvtt_directory = self.data_directory / "msrvtt"
        with (msrvtt_directory / "labels.csv").open() as file:
            filename_by_group = {row["group"]: row["file"] for row in csv.DictReader(file)}
        paths = [msrvtt_directory / name for name in sorted(filename_by_group.values())][half]
        rotation = self.seed // 2 * 3 * SOURCE_COUNT % len(paths)
        self.msrvtt_paths = paths[rotation:] + paths[:rotation]

    def __iter__(self) -> Iterator[CopyCase]:
        yield from self._generate_excerpt_cases()
        yield from self._generate_long_shot_cases()
        yield from self._generate_compilation_cases()
        yield from self._generate_intro_cases()
        yield from self._generate_negative_cases()

    def _find_files(self, pattern: str) -> list[Path]:
        return sorted(self.data_directory.glob(pattern))

    def _get_or_write_video(self, name: str, *frame_readers: Callable[[], list[RgbImage]]) -> Path:
        path = self.output_directory / f"{self.seed}-{name}.mp4"
        if not path.exists():
            frames = [frame for read_segment in frame_readers for frame in read_segment()]
            options = {"crf": "32"}
            write_video(
                path, frames, get_even_size(frames[0]), fps=FPS, options=options, thread_count=1
            )
        return path

    def _sample_excerpt(self, path: Path, duration_s: float = EXCERPT_DURATION_S) -> Excerpt:
        max_start_s = get_duration_s(path) - duration_s - 0.2
        return Excerpt(path, self.rng.uniform(0, max_start_s), duration_s)

    def _generate_excerpt_cases(self) -> Iterator[CopyCase]:
        sources = [
            *_filter_by_duration(self.action_paths)[:SOURCE_COUNT],
            *(self.clip_paths * 2)[:SOURCE_COUNT],
            *_filter_by_duration(self.msrvtt_paths)[:SOURCE_COUNT],
        ]
        for index, path in enumerate(sources):
            start_s = self._sample_excerpt(path).start_s
            for name, edit in build_edits(self.rng).items():
                excerpt = Excerpt(path, start_s, EXCERPT_DURATION_S, edit, size=None)
                query = self._get_or_write_video(f"{index}-{name}", excerpt.read_frames)
                yield CopyCase(name, query, path, ExpectedSegment(0, start_s, excerpt.duration_s))

    def _generate_long_shot_cases(self) -> Iterator[CopyCase]:
        for index, path in enumerate(self.static_camera_paths * 3):
            start_s = get_duration_s(path) * self.rng.uniform(0.25, 0.7)
            excerpt = Excerpt(path, start_s, LONG_SHOT_EXCERPT_DURATION_S, downscale_image, None)
            query = self._get_or_write_video(f"long-shot-{index}", excerpt.read_frames)
            expected = ExpectedSegment(0, start_s, excerpt.duration_s)
            yield CopyCase("middle of a long take", query, path, expected)

    def _generate_compilation_cases(self) -> Iterator[CopyCase]:
        sources = [
            *_filter_by_duration(self.action_paths),
            *self.clip_paths,
            *_filter_by_duration(self.msrvtt_paths)[:SOURCE_COUNT],
        ]
        for index in range(5):
            excerpts = [self._sample_excerpt(path) for path in self.rng.sample(sources, 4)]
            frame_readers = [excerpt.read_frames for excerpt in excerpts]
            query = self._get_or_write_video(f"compilation-{index}", *frame_readers)
            for excerpt_index, excerpt in enumerate(excerpts):
                query_start_s = excerpt_index * EXCERPT_DURATION_S
                expected = ExpectedSegment(query_start_s, excerpt.start_s, EXCERPT_DURATION_S)
                yield CopyCase("compilation", query, excerpt.path, expected)

    def _generate_intro_cases(self) -> Iterator[CopyCase]:
        body_paths = _filter_by_duration(self.msrvtt_paths[SOURCE_COUNT:], BODY_DURATION_S)
        for index, intro_path in enumerate(_filter_by_duration(self.action_paths)[:6]):
            color = [self.rng.choice((0, 40, 255)) for _ in range(3)]
            intro_readers = {
                "shared intro": self._sample_excerpt(intro_path, INTRO_DURATION_S).read_frames,
                "black frames": partial(create_title_card, [0, 0, 0], ""),
                "title card": partial(create_title_card, color, "CHAPTER ONE"),
            }
            bodies = [Excerpt(path, 0, BODY_DURATION_S) for path in body_paths[2 * index :][:2]]
            for name, read_intro in intro_readers.items():
                query, other = (
                    self._get_or_write_video(f"{name}-{index}-{side}", read_intro, body.read_frames)
                    for side, body in enumerate(bodies)
                )
                expected = ExpectedSegment(0, 0, INTRO_DURATION_S) if "intro" in name else None
                yield CopyCase(name, query, other, expected)

    def _generate_negative_cases(self) -> Iterator[CopyCase]:
        darken_image = partial(recolor_image, gains=[0.08] * 3, gamma=1.5, lift=0)
        dark_paths = [
            self._get_or_write_video(
                f"dark-{path.stem}", Excerpt(path, 0, EXCERPT_DURATION_S, darken_image).read_frames
            )
            for path in self.action_paths
        ]
        for query, other in combinations(dark_paths, 2):
            yield CopyCase("dark videos", query, other)
        for query, other in combinations(self._find_files("actions/*/*.avi"), 2):
            if query.parent == other.parent:
                yield CopyCase("same subject", query, other)
        for path in self.static_camera_paths:
            last_start_s = get_duration_s(path) - (EXCERPT_DURATION_S + 1)
            excerpt_paths = [
                self._get_or_write_video(
                    f"{path.stem}-{start_s:.0f}",
                    Excerpt(path, start_s, EXCERPT_DURATION_S).read_frames,
                )
                for start_s in np.linspace(self.rng.uniform(0, 2), last_start_s, 4).tolist()
            ]
            for query, other in combinations(excerpt_paths, 2):
                yield CopyCase("same camera, other time", query, other)
        for query, other in combinations(self.msrvtt_paths, 2):
            yield CopyCase("unrelated web clips", query, other)


def get_even_size(image: RgbImage) -> tuple[int, int]:
    """Return the width and height of `image`, rounded down to the even values that H.264 needs."""
    height, width = image.shape[:2]
    return width // 2 * 2, height // 2 * 2


def _filter_by_duration(
    paths: list[Path], min_duration_s: float = EXCERPT_DURATION_S + 0.5
) -> list[Path]:
    return [path for path in paths if get_duration_s(path) >= min_duration_s]
