import cv2
import numpy as np
import pytest

from tests.support.synthetic_frames import generate_background
from tests.support.video_scan import scan_file
from tests.support.video_writer import write_video

FPS = 3
SIZE = (160, 120)
GRAIN_SHAPE = (40, 53, 3)


def add_noise(image, noise_std, frame_count, hold_count=1):
    """Each noise pattern lasts `hold_count` frames, as when an encoder skips unchanged blocks."""
    rng = np.random.default_rng(0)
    patterns = rng.normal(scale=noise_std, size=(frame_count, *GRAIN_SHAPE))
    return [
        np.clip(image + cv2.resize(patterns[index // hold_count], SIZE), 0, 255).astype(np.uint8)
        for index in range(frame_count)
    ]


@pytest.mark.parametrize(
    ("scene_gain", "noise_std", "hold_count"), [(0, 30, 1), (0.15, 30, 1), (0, 10, 9), (0, 2, 1)]
)
def test_noisy_dark_scene_has_one_keyframe(scene_gain, noise_std, hold_count, tmp_path):
    image = 20 + scene_gain * cv2.resize(generate_background(1), SIZE)
    frames = add_noise(image, noise_std, 30 * FPS, hold_count)

    result = scan_file(write_video(tmp_path / "a.mp4", frames, fps=FPS))

    assert (result.cut_times_s, len(result.keyframes)) == ([], 1)


def test_object_in_noisy_dark_scene_has_keyframe(tmp_path):
    frames = add_noise(20, 30, 30 * FPS)
    for frame in frames[12 * FPS : 14 * FPS]:
        cv2.rectangle(frame, (70, 30), (90, 90), (120, 120, 120), cv2.FILLED)

    result = scan_file(write_video(tmp_path / "a.mp4", frames, fps=FPS))

    assert any(12 <= time_s < 14 for time_s in result.keyframe_times_s)
