import numpy as np
import pytest

from tests.support.slow_parameters import mark_slow_except
from tests.support.synthetic_dataset import generate_dataset
from videotovecs.algorithms.clustering import kmedoids
from videotovecs.algorithms.clustering.kmedoids import (
    assign_dffm_cluster,
    assign_scene_cluster,
    cluster_dffms,
    cluster_scene_vectors,
)
from videotovecs.algorithms.distances import DffmMetric, match_videos
from videotovecs.algorithms.metrics import compute_nmi


@pytest.fixture(params=["scene", "dffm"])
def cluster_dataset(request):
    def run_clustering(dataset, k, rows=None):
        rows = np.arange(len(dataset.y_true)) if rows is None else rows
        if request.param == "scene":
            return cluster_scene_vectors(dataset.features.mean_scene[rows], k)
        return cluster_dffms([dataset.dffms[row][:2] for row in rows], k)

    return run_clustering


@pytest.mark.parametrize("video_count", mark_slow_except([10, 120], 10))
def test_automatic_k_recovers_the_classes(cluster_dataset, video_count):
    dataset = generate_dataset(video_count)
    partition = cluster_dataset(dataset, k=None)
    assert compute_nmi(dataset.y_true.argmax(axis=1), partition.assignment) == pytest.approx(1)


@pytest.mark.parametrize(("k", "expected_count"), [(1, 1), (7, 7), (10, 10), (50, 10)])
def test_cluster_count_is_k_up_to_the_number_of_distinct_videos(cluster_dataset, k, expected_count):
    partition = cluster_dataset(generate_dataset(10), k, np.tile(np.arange(10), 2))
    assert partition.assignment[partition.medoids].tolist() == list(range(expected_count))
    assert not partition.distances[partition.medoids].any()
    assert partition.assignment[:10].tolist() == partition.assignment[10:].tolist()


@pytest.mark.parametrize("k", [None, 3])
@pytest.mark.parametrize("video_count", [1, 12])
def test_identical_videos_form_one_cluster(cluster_dataset, k, video_count):
    partition = cluster_dataset(generate_dataset(1), k, np.zeros(video_count, dtype=int))
    assert len(partition.medoids) == 1
    np.testing.assert_allclose(partition.distances, 0, atol=1e-5)


def test_videos_outside_the_sample_are_assigned(cluster_dataset, monkeypatch):
    monkeypatch.setattr(kmedoids, "SCENE_SAMPLE_SIZE", 60)
    monkeypatch.setattr(kmedoids, "DFFM_SAMPLE_SIZE", 30)
    dataset = generate_dataset(200)
    partition = cluster_dataset(dataset, k=4)
    assert compute_nmi(dataset.y_true.argmax(axis=1), partition.assignment) == pytest.approx(1)


def test_dffm_medoid_minimizes_the_total_best_k_match_distance():
    dffms = generate_dataset(9).dffms
    distances = np.array(
        [[match_videos(DffmMetric(), a, b).distance for b in dffms] for a in dffms]
    )
    partition = cluster_dffms(dffms, k=1)
    expected_medoid = distances.sum(axis=1).argmin()
    assert partition.medoids.tolist() == [expected_medoid]
    np.testing.assert_allclose(partition.distances, distances[expected_medoid], rtol=1e-5)


def test_medoids_at_distance_zero_keep_separate_clusters():
    [dffm] = generate_dataset(1).dffms
    assert sorted(cluster_dffms([dffm, dffm[:1]], k=2).assignment) == [0, 1]


@pytest.mark.parametrize("scene_dimension", [48, 768, 1152])
def test_incremental_scene_assignment_matches_full_clustering(scene_dimension):
    vectors = generate_dataset(40, scene_dimension=scene_dimension).features.mean_scene
    partition = cluster_scene_vectors(vectors, k=4)
    for row, vector in enumerate(vectors):
        neighbors = vectors[np.argsort(-vectors @ vector)[1:11]]
        nearest = assign_scene_cluster(vector, neighbors, len(vectors), partition.centers)
        assert nearest.cluster_index == partition.assignment[row]
        assert nearest.distance == pytest.approx(partition.distances[row], abs=1e-5)


def test_incremental_dffm_assignment_matches_full_clustering():
    dffms = generate_dataset(40).dffms
    partition = cluster_dffms(dffms, k=4)
    assignment = [assign_dffm_cluster(dffm, partition.centers).cluster_index for dffm in dffms]
    assert assignment == partition.assignment.tolist()


def test_video_without_neighbors_is_assigned_by_its_own_vector():
    vectors = generate_dataset(2).features.mean_scene
    nearest = assign_scene_cluster(vectors[1], np.empty(0), 9, list(vectors[:, None]))
    assert nearest.cluster_index == 1
