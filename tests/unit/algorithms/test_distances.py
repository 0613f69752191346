import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.optimize import linear_sum_assignment

from tests.support import reference_distances
from videotovecs.algorithms.distances import (
    DffmMetric,
    SceneMetric,
    find_best_k_match,
    find_nearest_videos,
    match_videos,
)
from videotovecs.algorithms.types import l2_normalize

MATRIX_SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=9)


def convert_to_dffm_keyframes(dffms):
    block_names = ("ov", "sv", "bv", "convpv")
    return [dict(zip(block_names, np.split(dffm, [80, 160, 240]), strict=True)) for dffm in dffms]


def convert_to_scene_keyframes(scene_vectors):
    return [{"scene": vector.tolist()} for vector in scene_vectors]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(
    arrays(np.float32, MATRIX_SHAPES, elements=st.integers(0, 3))
    | arrays(np.float32, MATRIX_SHAPES, elements=st.floats(0, 100, width=32), fill=st.nothing())
)
def test_best_k_match_selects_the_same_cells_as_the_reference(distance_matrix):
    rows, columns = find_best_k_match(distance_matrix)
    expected = reference_distances.find_best_k_match(distance_matrix.tolist())
    assert list(zip(rows, columns, strict=True)) == expected


def test_best_k_match_is_greedy_and_not_the_optimal_assignment():
    distance_matrix = np.array([[1, 2], [2, 100]], dtype=np.float32)
    assert distance_matrix[find_best_k_match(distance_matrix)].sum() == 101
    assert distance_matrix[linear_sum_assignment(distance_matrix)].sum() == 4


@pytest.mark.parametrize("alpha", [(0.25, 0.25, 0.25, 0.25), (1, 0, 2, 0.5)])
def test_dffm_distance_matches_the_reference(alpha):
    frames_a, frames_b = np.split(np.random.default_rng(0).random((8, 368), dtype=np.float32), [3])
    expected = reference_distances.compute_dffm_distance(
        convert_to_dffm_keyframes(frames_a), convert_to_dffm_keyframes(frames_b), alpha
    )
    assert match_videos(DffmMetric(alpha), frames_a, frames_b).distance == pytest.approx(expected)


@pytest.mark.parametrize("scene_dimension", [16, 768, 1152])
def test_scene_distance_matches_the_reference(scene_dimension):
    vectors = l2_normalize(np.random.default_rng(1).normal(size=(7, scene_dimension)))
    frames_a, frames_b = np.split(vectors, [5])
    expected = reference_distances.compute_scene_distance(
        convert_to_scene_keyframes(frames_a), convert_to_scene_keyframes(frames_b)
    )
    distance = match_videos(SceneMetric(), frames_a, frames_b).distance
    assert distance == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("metric", [SceneMetric(), DffmMetric()], ids=["scene", "dffm"])
@pytest.mark.parametrize("seed", range(5))
def test_pruned_search_equals_exhaustive_search(metric, seed):
    rng = np.random.default_rng(seed)
    basis = rng.normal(size=(3, 368))
    query, *videos = (
        l2_normalize(rng.normal(size=(keyframe_count, 3)) @ basis)
        for keyframe_count in rng.integers(1, 7, 80)
    )
    videos += videos[:20]  # Duplicates cause ties.
    expected = sorted(
        (match_videos(metric, query, video).distance, key) for key, video in enumerate(videos)
    )
    neighbors = find_nearest_videos(metric, query, enumerate(videos), limit=10)
    assert [(neighbor.match.distance, neighbor.key) for neighbor in neighbors] == expected[:10]
