import csv
from fractions import Fraction

import cv2
import numpy as np
import pytest

from tests.support.synthetic_frames import generate_background, generate_solid_frames
from tests.support.video_scan import scan_file
from tests.support.video_writer import write_video

FPS = 5
WIDTH, HEIGHT = 640, 360
TEXTS = ("Light is absorbed", "Water is split", "Carbon is fixed")
BLACK, WHITE = (0, 0, 0), (255, 255, 255)
PRESENTER_BACKGROUND = generate_background(1, 160, 120)


def draw_text(image, text, origin, scale=0.6):
    return cv2.putText(image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, BLACK, 1, cv2.LINE_AA)


def draw_slide(text, scale=0.6):
    image = np.full((HEIGHT, WIDTH, 3), 245, np.uint8)
    image[:50] = (30, 50, 110)
    draw_text(image, "A line that is on every slide", (50, 100))
    return draw_text(image, text, (50, 150), scale)


def draw_pointer(image, time_s):
    """The pointer jumps, rests, and at times moves continuously, also over the text."""
    x, y = np.random.default_rng(int(time_s / 1.7)).integers((40, 70), (400, 200))
    x += int(60 * time_s) % 100 if time_s % 7 > 5 else 0
    arrow = np.array([(x, y), (x, y + 16), (x + 11, y + 11)])
    cv2.polylines(cv2.fillPoly(image, [arrow], WHITE), [arrow], isClosed=True, color=BLACK)


def draw_clock(image, time_s):
    draw_text(image, f"10:{int(time_s + 55) // 60:02}:{int(time_s + 55) % 60:02}", (280, 300))


def draw_presenter(image, time_s):
    inset = PRESENTER_BACKGROUND.copy()
    center = (80 + int(35 * np.sin(1.3 * time_s)), 70 + int(10 * np.sin(3 * time_s)))
    cv2.ellipse(inset, center, (30, 45), 0, 0, 360, (90, 40, 20), cv2.FILLED)
    image[-130:-10, -170:-10] = inset


def draw_all_overlays(image, time_s):
    for draw_overlay in (draw_pointer, draw_clock, draw_presenter):
        draw_overlay(image, time_s)


OVERLAYS = {
    "none": lambda image, time_s: None,
    "pointer": draw_pointer,
    "clock": draw_clock,
    "presenter": draw_presenter,
    "all": draw_all_overlays,
}


@pytest.mark.parametrize(
    ("overlay", "slide_duration_s"),
    [*((overlay, 3) for overlay in OVERLAYS), pytest.param("all", 17, marks=pytest.mark.slow)],
)
def test_each_slide_on_one_template_has_one_keyframe(overlay, slide_duration_s, tmp_path):
    frames = [draw_slide(text) for text in TEXTS for _ in range(slide_duration_s * FPS)]
    for index, frame in enumerate(frames):
        OVERLAYS[overlay](frame, index / FPS)

    result = scan_file(write_video(tmp_path / "a.mp4", frames, fps=FPS))

    assert [time_s // slide_duration_s for time_s in result.keyframe_times_s] == [0, 1, 2]
    assert result.cut_times_s == pytest.approx([slide_duration_s, 2 * slide_duration_s], abs=0.45)
    assert not any(keyframe.is_duplicate for keyframe in result.keyframes)


def test_slides_that_differ_in_one_character_are_separate(tmp_path):
    frames = [draw_slide(f"Step {number}", 1) for number in (1, 2, 4) for _ in range(2 * FPS)]

    assert scan_file(write_video(tmp_path / "a.mp4", frames, fps=FPS)).cut_times_s == [2, 4]


def test_slides_stored_as_one_frame_each_are_separate(tmp_path):
    path = write_video(tmp_path / "a.mp4", list(map(draw_slide, TEXTS)), fps=Fraction(1, 5))

    assert scan_file(path).keyframe_times_s == [0, 5, 10]


def test_slides_on_photograph_are_separate(tmp_path):
    background = generate_background(1, WIDTH, HEIGHT)
    slides = [draw_text(background.copy(), text, (50, 150)) for text in TEXTS]
    frames = [slide for slide in slides for _ in range(2 * FPS)]

    assert scan_file(write_video(tmp_path / "a.mp4", frames, fps=FPS)).cut_times_s == [2, 4]


def test_cross_fade_between_slides_is_one_cut(tmp_path):
    first, second = draw_slide(TEXTS[0]), draw_slide(TEXTS[1])
    alphas = np.clip(np.arange(7 * FPS) / FPS - 3, 0, 1)
    frames = [cv2.addWeighted(first, 1 - alpha, second, alpha, 0) for alpha in alphas]

    result = scan_file(write_video(tmp_path / "a.mp4", frames, fps=FPS))

    assert result.cut_times_s == pytest.approx([3.5], abs=0.75)


def test_typing_one_line_is_one_shot(tmp_path):
    text = "the quick brown fox jumps over the lazy dog"
    frames = [draw_slide(text[:index]) for index in range(len(text) + 2 * FPS)]

    assert scan_file(write_video(tmp_path / "a.mp4", frames, fps=FPS)).cut_times_s == []


def test_slides_that_differ_in_small_text_are_not_duplicates(tmp_path):
    first, second = (
        [
            draw_text(
                np.pad(draw_slide(""), ((0, 360), (0, 640), (0, 0)), "edge"), text, (50, 400), 0.4
            )
        ]
        for text in ("x = 3", "x = 8")
    )
    gap = [cv2.resize(generate_solid_frames(1)[0], (1280, 720))]

    result = scan_file(write_video(tmp_path / "a.mp4", first + gap + second, fps=1))

    assert [keyframe.is_duplicate for keyframe in result.keyframes] == [False, False]


@pytest.mark.slow
@pytest.mark.parametrize("filename", ["cryptocurrency.mp4", "team_dynamics_game_design_mit.mp4"])
def test_each_slide_of_lecture_has_one_keyframe(filename, evaluation_data_directory):
    with (evaluation_data_directory / "slides/slides.csv").open(encoding="utf-8") as file:
        slides = [row for row in csv.DictReader(file) if row["file"] == filename]

    result = scan_file(evaluation_data_directory / "slides" / filename)

    for keyframe, slide in zip(result.keyframes, slides, strict=True):
        assert float(slide["start_s"]) <= keyframe.time_s < float(slide["end_s"])
        assert not keyframe.is_duplicate
