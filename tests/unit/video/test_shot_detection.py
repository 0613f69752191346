from fractions import Fraction

import cv2
import numpy as np
import pytest

from tests.support.slow_parameters import mark_slow_except
from tests.support.synthetic_frames import FPS, generate_shot
from tests.support.video_scan import scan_file
from tests.support.video_writer import write_video


def blend_frames(first, second, alpha):
    return cv2.addWeighted(first, 1 - alpha, second, alpha, 0)


def join_with_dissolve(first_shot, second_shot, frame_count):
    """Concatenate two shots, with a linear blend over an overlap of `frame_count` frames."""
    alphas = np.linspace(0, 1, frame_count + 2)[1:-1]
    overlap = map(blend_frames, first_shot[-frame_count:], second_shot[:frame_count], alphas)
    return [*first_shot[:-frame_count], *overlap, *second_shot[frame_count:]]


def detect_cuts(directory, frames):
    return scan_file(write_video(directory / "a.mp4", frames)).cut_times_s


@pytest.mark.parametrize("fps", mark_slow_except([3, 25, 120], 3))
def test_hard_cuts_are_detected_at_any_frame_rate(fps, tmp_path):
    frames = [frame for seed in (1, 2, 3) for frame in generate_shot(seed, 2, fps, pixels_per_s=40)]

    result = scan_file(write_video(tmp_path / "a.mp4", frames, fps=fps))

    assert result.cut_times_s == pytest.approx([2, 4], abs=0.04)
    assert result.keyframe_times_s == pytest.approx([1, 3, 5], abs=0.35)


@pytest.mark.slow
def test_cuts_are_detected_when_nonreference_frames_are_skipped(tmp_path):
    frames = generate_shot(1, 1.2, pixels_per_s=40) + generate_shot(2, 1.2, pixels_per_s=40)

    result = scan_file(write_video(tmp_path / "a.mp4", frames, (960, 720)))

    assert result.cut_times_s == pytest.approx([1.2], abs=0.1)
    assert result.summary.duration_s == pytest.approx(2.4)
    assert result.summary.warnings == ()


@pytest.mark.parametrize("intensity", mark_slow_except([0.5, 0.8, 1], 0.8))
def test_flash_is_neither_cut_nor_keyframe(intensity, tmp_path):
    frames = generate_shot(1, 4.2, pixels_per_s=20)
    white_frame = np.full_like(frames[0], 255)
    frames[50:52] = [blend_frames(frame, white_frame, intensity) for frame in frames[50:52]]

    result = scan_file(write_video(tmp_path / "a.mp4", frames))

    assert result.cut_times_s == []
    assert result.keyframes[0].image.mean() == pytest.approx(frames[49].mean(), abs=5)


@pytest.mark.parametrize("pixels_per_s", mark_slow_except([300, 1000], 1000))
@pytest.mark.parametrize("blur_px", mark_slow_except([1, 25], 1))
def test_fast_pan_between_static_segments_is_not_cut(pixels_per_s, blur_px, tmp_path):
    pan = generate_shot(1, 1, pixels_per_s=pixels_per_s)
    frames = pan[:1] * FPS + [cv2.blur(frame, (blur_px, 1)) for frame in pan] + pan[-1:] * FPS

    assert detect_cuts(tmp_path, frames) == []


@pytest.mark.parametrize("duration_s", mark_slow_except([0.2, 0.6, 1.2, 2, 3], 1.2))
def test_dissolve_is_one_cut(duration_s, tmp_path):
    first_shot, second_shot = (generate_shot(seed, 4, pixels_per_s=10) for seed in (1, 2))
    frames = join_with_dissolve(first_shot, second_shot, round(duration_s * FPS))

    assert detect_cuts(tmp_path, frames) == pytest.approx([4 - duration_s / 2], abs=0.3)


@pytest.mark.parametrize("level", mark_slow_except([0, 255], 0))
@pytest.mark.parametrize("duration_s", mark_slow_except([0.3, 1.5], 0.3))
def test_fade_out_and_in_is_one_cut(level, duration_s, tmp_path):
    first_shot, second_shot = generate_shot(1, 3), generate_shot(2, 3)
    frame_count = round(duration_s * FPS)
    blank_frames = [np.full_like(first_shot[0], level)] * (2 * frame_count + 3)
    fade_out = join_with_dissolve(first_shot, blank_frames, frame_count)
    frames = join_with_dissolve(fade_out, second_shot, frame_count)

    assert detect_cuts(tmp_path, frames) == pytest.approx([3.1], abs=0.3)


def test_dissolve_behind_static_banner_is_one_cut(tmp_path):
    frames = join_with_dissolve(generate_shot(1, 3), generate_shot(2, 3), FPS)
    for frame in frames:
        frame[190:] = (0, 0, 160)
        cv2.putText(frame, "BREAKING NEWS", (10, 228), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (255,) * 3, 4)

    assert detect_cuts(tmp_path, frames) == pytest.approx([2.5], abs=0.3)


@pytest.mark.parametrize("shape", mark_slow_except(["horizontal", "diagonal", "iris"], "diagonal"))
@pytest.mark.parametrize("frame_count", mark_slow_except([12, 25, 50], 25))
def test_wipe_contains_one_cut(shape, frame_count, tmp_path):
    first_shot, second_shot = (generate_shot(seed, 4, pixels_per_s=20) for seed in (1, 2))
    y, x = np.indices((*first_shot[0].shape[:2], 1))[:2]
    position = {"horizontal": x, "diagonal": x + y, "iris": np.hypot(x - 160, y - 120)}[shape]
    overlap = [
        np.where(position / position.max() < (index + 0.5) / frame_count, second_shot[index], frame)
        for index, frame in enumerate(first_shot[-frame_count:])
    ]
    frames = first_shot[:-frame_count] + overlap + second_shot[frame_count:]

    [cut_time_s] = detect_cuts(tmp_path, frames)
    assert 4 - frame_count / FPS < cut_time_s < 4


def test_cuts_a_few_frames_apart_are_separate_without_extra_keyframes(tmp_path):
    durations_s = (1, 0.16, 0.24, 1)
    frames = [
        frame
        for seed, duration_s in enumerate(durations_s, 1)
        for frame in generate_shot(seed, duration_s)
    ]

    result = scan_file(write_video(tmp_path / "a.mp4", frames))

    assert result.cut_times_s == pytest.approx([1, 1.16, 1.4])
    assert len(result.keyframes) == 2


def test_lighting_change_is_not_cut(tmp_path):
    frames = generate_shot(1, 3)
    frames[40:] = [frame // 2 for frame in frames[40:]]

    assert detect_cuts(tmp_path, frames) == []


def test_each_slide_of_slide_show_is_one_shot(tmp_path):
    slides = [generate_shot(seed, 1)[0] for seed in range(4)]

    result = scan_file(write_video(tmp_path / "a.mp4", slides, fps=Fraction(1, 3)))

    assert (result.cut_times_s, result.keyframe_times_s) == ([3, 6, 9], [0, 3, 6, 9])


def test_single_frame_of_long_duration_is_one_shot(tmp_path):
    first_shot = generate_shot(1, 1.12)
    frames = first_shot + generate_shot(2, 1)[:1] + generate_shot(3, 1)
    # As in a screen recording, the frame after the first shot is displayed for 5 s longer.
    timestamps_s = [
        index / FPS + (5 if index > len(first_shot) else 0) for index in range(len(frames))
    ]

    result = scan_file(write_video(tmp_path / "a.mp4", frames, timestamps_s=timestamps_s))

    assert result.cut_times_s == pytest.approx([1.12, 6.16])
    assert len(result.keyframes) == 3
