import tracemalloc
from dataclasses import astuple

import numpy as np
import pytest

from tests.support.synthetic_fingerprints import generate_fingerprint
from videotovecs.algorithms.copy_detection.fingerprints import (
    PackedFingerprint,
    pack_fingerprint,
    unpack_fingerprint,
)
from videotovecs.algorithms.copy_detection.matcher import find_overlap
from videotovecs.algorithms.copy_detection.prefilter import PrefilterInput, passes_prefilter

SAMPLES_PER_S = 2


def create_fingerprint(seed, duration_s):
    return generate_fingerprint(np.random.default_rng(seed), duration_s)


def create_image(seed):
    return create_fingerprint(seed, 1)[0]


def extract_excerpt(fingerprint, start_s, end_s):
    return fingerprint[SAMPLES_PER_S * start_s : SAMPLES_PER_S * end_s]


def repeat_image(image, duration_s):
    return np.repeat(image[None], SAMPLES_PER_S * duration_s, axis=0)


def get_approximate_segments(overlap):
    return [pytest.approx(astuple(segment), abs=0.6) for segment in overlap.segments]


@pytest.mark.parametrize("data", [b"", b"\xffanother version"])
def test_fingerprint_of_an_unknown_format_matches_nothing(data):
    assert find_overlap(unpack_fingerprint(data), create_fingerprint(0, 10)) is None
    assert find_overlap(unpack_fingerprint(data), unpack_fingerprint(data)) is None


@pytest.mark.parametrize("duration_s", [0.5, 1, 1.5, 2, 3, 30, 600])
def test_video_of_any_duration_is_a_full_copy_of_itself(duration_s):
    overlap = find_overlap(create_fingerprint(1, duration_s), create_fingerprint(1, duration_s))
    assert overlap.score == 1
    assert get_approximate_segments(overlap) == [(0, duration_s, 0, duration_s)]


def test_compilation_has_one_segment_for_each_excerpt_in_both_argument_orders():
    source = create_fingerprint(2, 120)
    repeated_excerpt, unrelated = extract_excerpt(source, 90, 96), create_fingerprint(3, 8)
    compilation = np.vstack(
        [repeated_excerpt, unrelated, extract_excerpt(source, 20, 26), repeated_excerpt]
    )
    forward, backward = find_overlap(compilation, source), find_overlap(source, compilation)
    assert get_approximate_segments(forward) == [(0, 6, 90, 96), (14, 20, 20, 26), (20, 26, 90, 96)]
    assert forward.score == backward.score == pytest.approx(18 / 26, abs=0.03)
    assert sorted(segment.swap_videos() for segment in backward.segments) == list(forward.segments)


def test_shared_intro_is_one_segment_with_a_low_score():
    intro = create_fingerprint(4, 5)
    first, second = (np.vstack([intro, create_fingerprint(seed, 45)]) for seed in (5, 6))
    overlap = find_overlap(first, second)
    assert get_approximate_segments(overlap) == [(0, 5, 0, 5)]
    assert overlap.score == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize(
    "image", [np.zeros((16, 16), np.uint8), create_image(7)], ids=["black", "static"]
)
def test_shared_black_or_static_intro_is_not_a_copy(image):
    intro = repeat_image(image, 6)
    first, second = (np.vstack([intro, create_fingerprint(seed, 10)]) for seed in (8, 9))
    assert find_overlap(first, second) is None


def test_videos_of_only_a_title_card_are_not_copies():
    title_card = np.full((16, 16), 30, np.uint8)
    title_card[7:9, 3:13] = create_image(10)[7:9, 3:13]
    assert find_overlap(repeat_image(title_card, 8), repeat_image(title_card, 12)) is None


def test_static_camera_matches_only_where_the_motion_matches():
    source = create_image(11) // 8 * 7 + create_fingerprint(12, 100) // 8
    overlap = find_overlap(extract_excerpt(source, 61, 67), source)
    assert get_approximate_segments(overlap) == [(0, 6, 61, 67)]
    assert find_overlap(extract_excerpt(source, 0, 50), extract_excerpt(source, 50, 100)) is None


def test_unrelated_videos_have_no_overlap():
    overlaps = [
        find_overlap(create_fingerprint(seed, 20), create_fingerprint(seed + 1, 30))
        for seed in range(40)
    ]
    assert overlaps == [None] * 40


def test_mirrored_five_second_excerpt_is_found_in_two_hours():
    source = create_fingerprint(13, 7200)
    overlap = find_overlap(source, extract_excerpt(source, 5000, 5005)[:, :, ::-1])
    assert get_approximate_segments(overlap) == [(5000, 5005, 0, 5)]


def test_prefilter_compares_the_samples_around_the_most_similar_keyframes():
    fingerprint, scene_vectors = create_fingerprint(16, 600), np.eye(60, dtype=np.float32)
    keyframe_times_s = np.arange(5, 600, 10)
    source = PrefilterInput(
        PackedFingerprint(pack_fingerprint(fingerprint)), keyframe_times_s, scene_vectors
    )
    excerpt, unrelated = (
        PrefilterInput(PackedFingerprint(pack_fingerprint(samples)), [2.5], scene_vectors[40:41])
        for samples in (extract_excerpt(fingerprint, 408, 413), create_fingerprint(17, 5))
    )
    assert passes_prefilter(source, excerpt)
    assert passes_prefilter(excerpt, source)
    assert not passes_prefilter(source, unrelated)
    assert not passes_prefilter(unrelated, source)


@pytest.mark.slow
def test_two_long_videos_are_compared_in_bounded_memory():
    first, second = create_fingerprint(14, 7200), create_fingerprint(15, 7200)
    second[9000:9020] = first[2000:2020]
    tracemalloc.start()
    try:
        overlap = find_overlap(first, second)
        _current_bytes, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert get_approximate_segments(overlap) == [(1000, 1010, 4500, 4510)]
    assert peak_bytes < 150e6
