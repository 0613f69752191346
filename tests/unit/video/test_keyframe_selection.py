import io
import weakref
from itertools import pairwise

import cv2
import numpy as np
import pytest

from tests.support.encoding_variants import ENCODING_VARIANTS
from tests.support.slow_parameters import mark_slow_except
from tests.support.synthetic_frames import (
    FRAME_SIZE,
    generate_background,
    generate_shot,
    generate_solid_frames,
)
from tests.support.video_scan import scan_file
from tests.support.video_writer import write_video
from videotovecs_worker.video.frame import Frame
from videotovecs_worker.video.frame_processor import FrameProcessor
from videotovecs_worker.video.messages import Keyframe, ScanProgress, VideoLimits
from videotovecs_worker.video.scan import scan_video

RED = (255, 0, 0)
GRAY = (90, 90, 90)


def write_one_second_shots(directory, shot_count, fps=5):
    frames = [frame for seed in range(shot_count) for frame in generate_shot(seed, 1, fps)]
    return write_video(directory / "a.mp4", frames, fps=fps)


def compute_max_gap_s(keyframe_times_s, duration_s):
    return max(later - earlier for earlier, later in pairwise([0, *keyframe_times_s, duration_s]))


@pytest.mark.slow
def test_static_shot_has_one_keyframe_near_its_middle(tmp_path):
    rng, image = np.random.default_rng(0), generate_background(1)[::2, ::2] // 4
    noisy_frames = [image + rng.integers(12, size=image.shape, dtype=np.uint8) for _ in range(180)]

    result = scan_file(write_video(tmp_path / "a.mp4", noisy_frames, fps=3))

    assert result.keyframe_times_s == pytest.approx([30], abs=2.5)


@pytest.mark.slow
def test_long_pan_has_keyframes_at_regular_intervals(tmp_path):
    frames = generate_shot(1, 60, fps=3, pixels_per_s=20)

    result = scan_file(write_video(tmp_path / "a.mp4", frames, fps=3))

    assert result.cut_times_s == []
    assert 4 <= len(result.keyframes) <= 7
    assert compute_max_gap_s(result.keyframe_times_s, duration_s=60) < 13


@pytest.mark.parametrize("appearance_s", mark_slow_except([1, 12, 27, 37], 12))
def test_transient_object_in_long_shot_has_keyframe(appearance_s, tmp_path):
    fps = 3
    frames = generate_shot(1, 40, fps, pixels_per_s=0)
    for frame in frames[appearance_s * fps : (appearance_s + 2) * fps]:
        cv2.rectangle(frame, (140, 60), (180, 180), GRAY, cv2.FILLED)

    result = scan_file(write_video(tmp_path / "a.mp4", frames, fps=fps))

    contains_object = [
        np.allclose(keyframe.image[130, 165], GRAY, atol=20) for keyframe in result.keyframes
    ]
    assert (result.cut_times_s, sorted(contains_object)) == ([], [False, True])


@pytest.mark.slow
def test_keyframe_limit_subsamples_evenly_and_preserves_shots(tmp_path):
    result = scan_file(write_one_second_shots(tmp_path, 30), max_keyframes=5)

    assert len(result.summary.shots) == 30
    assert len(result.keyframes) == 5
    assert compute_max_gap_s(result.keyframe_times_s, duration_s=30) < 8
    assert result.summary.warnings[0].startswith("5 of 30 keyframes")


def test_evenly_spaced_keyframes_up_to_limit_are_all_kept(tmp_path):
    result = scan_file(write_one_second_shots(tmp_path, 10), max_keyframes=10)

    assert (len(result.keyframes), result.summary.warnings) == (10, ())


def test_only_nearly_identical_keyframe_is_marked_duplicate(tmp_path):
    shot = generate_shot(1, 1, pixels_per_s=0)
    modified_shot = [cv2.circle(shot[0].copy(), (50, 50), 6, RED, cv2.FILLED)] * len(shot)
    gap = generate_solid_frames(1)

    result = scan_file(write_video(tmp_path / "a.mp4", shot + gap + shot + gap + modified_shot))

    assert [keyframe.is_duplicate for keyframe in result.keyframes] == [False, True, False]


@pytest.mark.slow
def test_keyframes_are_yielded_during_decoding(tmp_path):
    duration_s = shot_count = 20
    file = io.BytesIO(write_one_second_shots(tmp_path, shot_count).read_bytes())
    decoded_s, lags_s = 0.0, []

    for message in scan_video(file, VideoLimits(), thread_count=1):
        if isinstance(message, ScanProgress):
            decoded_s = message.fraction * duration_s
        elif isinstance(message, Keyframe):
            lags_s.append(decoded_s - message.time_s)

    assert len(lags_s) == shot_count
    assert max(lags_s) < 3


@pytest.mark.parametrize(
    "variant",
    mark_slow_except(
        [
            "baseline",
            "no_duration",
            "understated_duration",
            "overstated_duration",
            "h264_elementary",
        ],
        "overstated_duration",
    ),
)
def test_progress_increases_steadily_regardless_of_declared_duration(variant, tmp_path):
    path = ENCODING_VARIANTS[variant](tmp_path, generate_shot(1, 2))

    fractions = scan_file(path).progress_fractions

    assert (fractions[0], fractions[-1]) == (0, 1)
    assert all(0 <= later - earlier < 0.1 for earlier, later in pairwise(fractions))


class FakeFrameBuffer:
    def __init__(self, image):
        self.image = image

    def create_thumbnail(self, size):
        return cv2.resize(self.image, (size, size))

    def create_gray_image(self, size):
        return cv2.resize(cv2.cvtColor(self.image, cv2.COLOR_RGB2GRAY), size)

    def retain_frame(self):
        return self


@pytest.mark.slow
@pytest.mark.parametrize("pixels_per_s", [0, 10])
def test_retained_frame_count_is_bounded_in_long_shot(pixels_per_s):
    fps = 5
    processor = FrameProcessor()
    live_buffers = weakref.WeakSet()
    background = generate_background(1, width=3400)

    for index in range(300 * fps):
        offset = index * pixels_per_s // fps
        buffer = FakeFrameBuffer(background[:, offset : offset + FRAME_SIZE.width])
        live_buffers.add(buffer)
        processor.process_frame(Frame(time_s=index / fps, progress=0.0, buffer=buffer))
        assert len(live_buffers) <= 40


@pytest.mark.slow
def test_each_person_entering_static_shot_has_keyframe(evaluation_data_directory):
    result = scan_file(evaluation_data_directory / "clips/one-by-one-person-detection.mp4")
    person_intervals_s = [(6, 18), (22, 44), (50, 69), (75, 87), (92, 119), (124, 135)]

    assert result.cut_times_s == []
    assert len(result.keyframes) <= 20
    for start_s, end_s in person_intervals_s:
        assert any(start_s <= time_s <= end_s for time_s in result.keyframe_times_s)
