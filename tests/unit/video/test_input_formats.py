import csv
import re

import cv2
import numpy as np
import pytest
from av.video.reformatter import ColorTrc

from tests.support.encoding_variants import (
    ENCODING_VARIANTS,
    EQUIVALENT_VARIANTS,
    WARNING_VARIANTS,
    create_black_bar_writer,
    create_hdr_writer,
)
from tests.support.hdr_encoding import convert_to_pq
from tests.support.slow_parameters import mark_slow_except
from tests.support.synthetic_frames import FPS, FRAME_SIZE, generate_shot, generate_solid_frames
from tests.support.video_scan import scan_file
from tests.support.video_writer import BT709, write_video
from videotovecs_worker.video.exceptions import InvalidVideoError
from videotovecs_worker.video.messages import Region

FRAMES = generate_shot(1, 1, pixels_per_s=0) + generate_shot(2, 1, pixels_per_s=0)
"""Two static shots of 1 s each."""
FULL_FRAME = Region(0, 0, 1, 1)
MAX_PIXEL_ERROR = 3.5
"""The mean absolute error, in 8-bit levels, that lossy encoding may cause."""
MAX_PIXEL_ERROR_BY_VARIANT = {"gif": 20, "interlaced": 4.5}
"""Higher for a 256-color palette, and for half the vertical resolution."""


def compute_pixel_error(image, expected_image):
    """Return the mean absolute error in 8-bit levels, at the size of `expected_image`."""
    height, width = expected_image.shape[:2]
    resized_image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    return cv2.absdiff(resized_image, expected_image).mean()


@pytest.mark.parametrize(
    "variant",
    mark_slow_except(
        EQUIVALENT_VARIANTS,
        "baseline",
        "rotated_and_mirrored",
        "anamorphic",
        "interlaced",
        "edit_list",
        "preview_first",
        "avi",
    ),
)
def test_variant_has_same_shots_and_pixels_as_baseline(variant, tmp_path):
    result = scan_file(EQUIVALENT_VARIANTS[variant](tmp_path, FRAMES))

    assert result.summary.warnings == ()
    assert result.summary.duration_s == pytest.approx(2, abs=0.05)
    assert result.cut_times_s == pytest.approx([1], abs=0.05)
    assert result.keyframe_times_s == pytest.approx([0.5, 1.5], abs=0.2)
    max_error = MAX_PIXEL_ERROR_BY_VARIANT.get(variant, MAX_PIXEL_ERROR)
    for keyframe, expected_image in zip(result.keyframes, (FRAMES[0], FRAMES[-1]), strict=True):
        height, width = keyframe.image.shape[:2]
        assert width / height == pytest.approx(4 / 3, rel=0.02)
        assert compute_pixel_error(keyframe.image, expected_image) < max_error


@pytest.mark.parametrize(
    "variant", mark_slow_except(WARNING_VARIANTS, "corrupt_packets", "truncated_avi")
)
def test_decodable_frames_are_indexed_with_warning_that_quantifies_loss(variant, tmp_path):
    result = scan_file(WARNING_VARIANTS[variant](tmp_path, FRAMES))

    assert result.cut_times_s == pytest.approx([1], abs=0.05)
    assert compute_pixel_error(result.keyframes[-1].image, FRAMES[-1]) < MAX_PIXEL_ERROR
    pattern = r"[3-5] of 50 frames" if variant == "corrupt_packets" else r"2\.\d s of the declared"
    assert re.search(pattern, " ".join(result.summary.warnings))


@pytest.mark.parametrize("variant", mark_slow_except(["black_gaps", "white_gaps"], "black_gaps"))
def test_blank_gaps_are_merged_into_adjacent_shots(variant, tmp_path):
    result = scan_file(ENCODING_VARIANTS[variant](tmp_path, FRAMES))

    assert result.summary.duration_s == pytest.approx(8)
    assert result.cut_times_s == pytest.approx([5], abs=0.05)
    assert result.keyframe_times_s == pytest.approx([2.5, 5.5], abs=0.2)


@pytest.mark.parametrize(
    "frames",
    [
        pytest.param(FRAMES[:1], id="one_frame"),
        pytest.param(FRAMES[:10], id="ten_frames"),
        pytest.param(generate_solid_frames(3), id="black"),
        pytest.param(
            generate_solid_frames(1, (0, 0, 200)) + generate_solid_frames(1), id="blue_then_black"
        ),
        pytest.param(generate_solid_frames(1 / FPS), id="one_black_frame"),
    ],
)
def test_minimal_video_has_one_shot_and_one_keyframe(frames, tmp_path):
    result = scan_file(write_video(tmp_path / "a.mp4", frames))

    assert result.summary.duration_s == pytest.approx(len(frames) / FPS)
    assert (len(result.summary.shots), len(result.keyframes)) == (1, 1)
    assert result.keyframes[0].region == FULL_FRAME


@pytest.mark.parametrize("size", [(2, 2), (2, 4000), (4000, 2)])
def test_degenerate_sizes_are_indexed(size, tmp_path):
    path = write_video(tmp_path / "a.mov", FRAMES[:3], size, codec="png", pix_fmt="rgb24")

    result = scan_file(path)

    assert (result.summary.width, result.summary.height) == size
    assert len(result.keyframes) == 1


def test_dark_video_has_same_cuts_and_only_its_bars_are_cropped(tmp_path):
    write_letterboxed = create_black_bar_writer(top=40, bottom=40)

    result = scan_file(write_letterboxed(tmp_path, [frame // 10 for frame in FRAMES]))

    assert result.cut_times_s == pytest.approx([1])
    for keyframe in result.keyframes:
        assert keyframe.region == pytest.approx((0, 1 / 8, 1, 7 / 8), abs=0.01)


def test_region_and_jpeg_refer_to_full_frame(tmp_path):
    result = scan_file(create_black_bar_writer(top=60, left=480)(tmp_path, FRAMES[:5]))
    (keyframe,) = result.keyframes
    preview = cv2.imdecode(np.frombuffer(keyframe.jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)

    assert (result.summary.width, result.summary.height) == (800, 300)
    assert keyframe.region == pytest.approx((0.6, 0.2, 1, 1), abs=0.01)
    assert preview.shape == (240, 640, 3)
    assert compute_pixel_error(preview[48:, 384:], FRAMES[0]) < 4


def test_black_background_is_not_cropped_as_bars(tmp_path):
    frame = generate_solid_frames(1)[0]
    cv2.circle(frame, (160, 120), 70, (220, 220, 200), cv2.FILLED)

    assert scan_file(write_video(tmp_path / "a.mp4", [frame])).keyframes[0].region == FULL_FRAME


def test_hdr_highlights_are_compressed_without_clipping(tmp_path):
    band_levels = np.float32([120, 255, 330, 500])  # 255 is SDR white.
    row = np.repeat(band_levels, FRAME_SIZE.width // len(band_levels))
    frame = np.tile(row[:, None], (FRAME_SIZE.height, 1, 3))
    path = create_hdr_writer(convert_to_pq, ColorTrc.SMPTE2084)(tmp_path, [frame])

    midtone, white, highlight, peak = scan_file(path).keyframes[0].image[120, 40::80, 1]

    assert midtone == pytest.approx(120, abs=3)
    assert 220 < white < highlight < peak


@pytest.mark.slow
def test_large_frame_is_downscaled_to_model_input_size(tmp_path):
    result = scan_file(write_video(tmp_path / "a.mp4", FRAMES[:2], (3840, 2160), colorspace=BT709))

    assert (result.summary.width, result.summary.height) == (3840, 2160)
    assert result.keyframes[0].image.shape == (750, 1333, 3)
    assert compute_pixel_error(result.keyframes[0].image, FRAMES[0]) < MAX_PIXEL_ERROR


@pytest.mark.parametrize(
    ("variant", "expected_content_type"),
    [
        ("wrong_extension", "video/mp4"),
        ("mov_prores", "video/quicktime"),
        ("webm", "video/webm"),
        ("mkv", "video/x-matroska"),
        ("h264_elementary", "application/octet-stream"),
    ],
)
def test_content_type_is_detected_from_content(variant, expected_content_type, tmp_path):
    result = scan_file(ENCODING_VARIANTS[variant](tmp_path, FRAMES[:5]))

    assert result.summary.content_type == expected_content_type


@pytest.mark.slow
def test_public_sample_files_match_ffprobe_metadata(evaluation_data_directory, subtests):
    formats_directory = evaluation_data_directory / "formats"
    with (formats_directory / "expected.csv").open() as csv_file:
        rows = list(csv.DictReader(csv_file))
    assert rows
    for row in rows:
        with subtests.test(row["file"]):
            assert_scan_matches_row(formats_directory / row["file"], row)


def assert_scan_matches_row(path, row):
    if row["outcome"] != "ready":
        with pytest.raises(InvalidVideoError) as exception_info:
            scan_file(path)
        assert exception_info.value.code == row["outcome"]
        return
    result = scan_file(path)
    size = (result.summary.width, result.summary.height)
    assert size == pytest.approx((int(row["width"]), int(row["height"])), rel=0.01)
    assert result.summary.duration_s == pytest.approx(float(row["duration_s"]), rel=0.02, abs=0.25)
    assert result.keyframes
