import random

import numpy as np
import pytest

from tests.support.copy_cases import build_edits, get_even_size
from tests.support.slow_parameters import mark_slow_except
from tests.support.synthetic_frames import generate_shot
from tests.support.video_scan import scan_file
from tests.support.video_writer import write_video
from videotovecs.algorithms.copy_detection.fingerprints import unpack_fingerprint
from videotovecs.algorithms.copy_detection.matcher import find_overlap

FPS = 10
EDITS = build_edits(random.Random(0))


def encode_and_fingerprint(path, frames, **writer_options):
    write_video(path, frames, get_even_size(frames[0]), fps=FPS, **writer_options)
    return unpack_fingerprint(scan_file(path).summary.fingerprints)


@pytest.fixture(scope="module")
def source_frames():
    return generate_shot(1, 6, FPS, pixels_per_s=12) + generate_shot(2, 6, FPS, pixels_per_s=20)


@pytest.fixture(scope="module")
def source_fingerprint(tmp_path_factory, source_frames):
    return encode_and_fingerprint(tmp_path_factory.mktemp("source") / "source.mp4", source_frames)


def test_fingerprint_has_two_samples_per_second(source_fingerprint):
    assert source_fingerprint.shape == (24, 16, 16)


def test_single_frame_gives_one_sample(tmp_path, source_frames):
    assert len(encode_and_fingerprint(tmp_path / "frame.mp4", source_frames[:1])) == 1


@pytest.mark.parametrize("edit_name", mark_slow_except(EDITS, "five edits at once"))
def test_edited_excerpt_is_found_at_its_offset(
    tmp_path, source_frames, source_fingerprint, edit_name
):
    edited_frames = list(map(EDITS[edit_name], source_frames[33:83]))
    excerpt = encode_and_fingerprint(tmp_path / "excerpt.mp4", edited_frames)
    [segment] = find_overlap(excerpt, source_fingerprint).segments
    assert segment.start_s - segment.query_start_s == pytest.approx(3.3, abs=1)
    assert segment.query_end_s - segment.query_start_s >= 4


@pytest.mark.slow
def test_rotated_video_is_fingerprinted_in_display_orientation(
    tmp_path, source_frames, source_fingerprint
):
    rotated_frames = [np.rot90(frame, -1) for frame in source_frames]
    path = tmp_path / "rotated.mp4"
    fingerprint = encode_and_fingerprint(path, rotated_frames, rotation_degrees=90)
    assert np.abs(fingerprint.astype(int) - source_fingerprint).mean() < 2
