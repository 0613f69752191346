"""k-medoids clustering, on neighbor-averaged mean vectors or on the paper's best-k-match.

`k` is the requested number of clusters, or None to select it by silhouette score. `on_progress`
is called between units of work, and may raise to cancel.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from videotovecs.algorithms.distances import DffmMetric, find_best_k_match, find_nearest_videos
from videotovecs.algorithms.types import FloatArray, IndexArray, l2_normalize

ProgressCallback = Callable[[], None]

NEIGHBOR_COUNT = 10
"""The maximum number of neighbors that are averaged with a mean vector, to reduce its noise."""
SCENE_SAMPLE_SIZE = 3000
"""In videos. Medoids are selected from a sample, because the distance matrix is quadratic."""
DFFM_SAMPLE_SIZE = 500
"""In videos. Smaller than for scene vectors, because each distance needs a best-k-match."""
_SELF_WEIGHT = 1.25
"""Greater than a neighbor's weight of 1, so that videos with the same neighbors stay distinct."""
_DUPLICATE_SIMILARITY = 1 - 1e-5
"""A cosine similarity above this is the video itself or a duplicate, up to float32 rounding."""
_RESTART_COUNT = 10
"""FasterPAM finds a local optimum, so the best of several random initializations is used."""
_MAX_K_FACTOR = 1.5
"""The largest k that is tried for n videos is this factor times √n."""
_K_CANDIDATE_COUNT = 20
"""The values of k that are tried, in geometric progression. Each costs one FasterPAM run."""
_ASSIGNMENT_BATCH_SIZE = 2000
"""In videos. It bounds the memory of the similarity matrix against the sample."""
_PROGRESS_INTERVAL = 100
"""The videos that are processed between two calls of `on_progress`."""
_SAMPLING_SEED = 0


@dataclass(frozen=True)
class Partition:
    medoids: IndexArray
    """(k,) video indexes."""
    assignment: IndexArray
    """(n,) each video's cluster index, from 0 to k − 1."""
    distances: FloatArray
    """(n,) each video's distance to its medoid."""
    centers: list[FloatArray]
    """For assigning new videos: k arrays, (1, d) for scene and the medoid's (m, 368) for dffm."""


class NearestCluster(NamedTuple):
    cluster_index: int
    distance: float


def cluster_scene_vectors(
    mean_scene: FloatArray, k: int | None, on_progress: ProgressCallback = lambda: None
) -> Partition:
    """Cluster `mean_scene`, (n, d). The neighbors and the medoids come from a sample."""
    video_count = len(mean_scene)
    sample_size = max(SCENE_SAMPLE_SIZE, k or 0)
    sample_rows, sample_vectors = _sample_distinct_videos(mean_scene, sample_size, on_progress)
    sample = np.stack(sample_vectors)
    averaged_sample = _average_with_neighbors(sample, sample, video_count)
    distance_matrix = np.maximum(1 - averaged_sample @ averaged_sample.T, np.float32(0))
    medoids = _find_medoids(distance_matrix, k, on_progress)
    centers = averaged_sample[medoids]
    nearest_clusters = []
    for start in range(0, video_count, _ASSIGNMENT_BATCH_SIZE):
        batch = mean_scene[start : start + _ASSIGNMENT_BATCH_SIZE]
        averaged_batch = _average_with_neighbors(batch, sample, video_count)
        nearest_clusters += _find_nearest_clusters(averaged_batch, centers)
        on_progress()
    return _build_partition(sample_rows[medoids], nearest_clusters, list(centers[:, None]))


def cluster_dffms(
    dffms: Sequence[FloatArray], k: int | None, on_progress: ProgressCallback = lambda: None
) -> Partition:
    """Cluster videos by their `dffms`, each (m, 368). The medoids come from a sample."""
    sample_rows, sample = _sample_distinct_videos(dffms, max(DFFM_SAMPLE_SIZE, k or 0), on_progress)
    medoids = _find_medoids(_compute_dffm_distance_matrix(sample, on_progress), k, on_progress)
    centers = [sample[index] for index in medoids]
    nearest_clusters = []
    for row in range(len(dffms)):
        nearest_clusters.append(assign_dffm_cluster(dffms[row], centers))
        if row % _PROGRESS_INTERVAL == 0:
            on_progress()
    return _build_partition(sample_rows[medoids], nearest_clusters, centers)


def assign_scene_cluster(
    mean_vector: FloatArray, neighbors: FloatArray, video_count: int, centers: Sequence[FloatArray]
) -> NearestCluster:
    """Return the cluster nearest to `mean_vector`, (d,).

    `neighbors`, (m, d), are the nearest other mean vectors in a library of `video_count` videos.
    """
    neighbors = neighbors.reshape(-1, len(mean_vector))
    averaged = _average_with_neighbors(mean_vector[None], neighbors, video_count)
    [nearest_cluster] = _find_nearest_clusters(averaged, np.concatenate(centers))
    return nearest_cluster


def assign_dffm_cluster(dffm: FloatArray, centers: Sequence[FloatArray]) -> NearestCluster:
    """Return the cluster nearest to a video's `dffm`, (m, 368)."""
    [neighbor] = find_nearest_videos(DffmMetric(), dffm, enumerate(centers), limit=1)
    return NearestCluster(neighbor.key, neighbor.match.distance)


def _sample_distinct_videos(
    videos: Sequence[FloatArray] | FloatArray, sample_size: int, on_progress: ProgressCallback
) -> tuple[IndexArray, list[FloatArray]]:
    """Return the indexes and the features of up to `sample_size` videos, without duplicates."""
    sample_by_content: dict[bytes, tuple[int, FloatArray]] = {}
    shuffled_rows = np.random.default_rng(_SAMPLING_SEED).permutation(len(videos)).tolist()
    for iteration, row in enumerate(shuffled_rows):
        video = videos[row]
        sample_by_content.setdefault(video.tobytes(), (row, video))
        if len(sample_by_content) == sample_size:
            break
        if iteration % _PROGRESS_INTERVAL == 0:
            on_progress()
    rows, sample = zip(*sample_by_content.values(), strict=True)
    return np.array(rows), list(sample)


def _average_with_neighbors(
    vectors: FloatArray, candidates: FloatArray, video_count: int
) -> FloatArray:
    """Average each of `vectors`, (n, d), with its nearest `candidates`, (m, d).

    At most √`video_count` / 2 neighbors are used, so that small clusters are not merged.
    """
    neighbor_count = min(NEIGHBOR_COUNT, len(candidates), math.isqrt(video_count) // 2)
    if not neighbor_count:
        return l2_normalize(vectors)
    similarities = vectors @ candidates.T
    similarities[similarities > _DUPLICATE_SIMILARITY] = -1
    neighbor_rows = np.argpartition(similarities, -neighbor_count, axis=1)[:, -neighbor_count:]
    is_similar = np.take_along_axis(similarities, neighbor_rows, axis=1) > 0
    neighbor_sums = np.einsum("nk,nkd->nd", is_similar, candidates[neighbor_rows])
    return l2_normalize(_SELF_WEIGHT * vectors + neighbor_sums)


def _find_nearest_clusters(vectors: FloatArray, centers: FloatArray) -> list[NearestCluster]:
    """Return the nearest of `centers`, (k, d), by cosine distance for each of `vectors`, (n, d)."""
    distances = np.maximum(1 - vectors @ centers.T, 0)
    cluster_indexes, min_distances = distances.argmin(axis=1), distances.min(axis=1)
    return list(map(NearestCluster, cluster_indexes.tolist(), min_distances.tolist()))


def _compute_dffm_distance_matrix(
    dffms: list[FloatArray], on_progress: ProgressCallback
) -> FloatArray:
    """Return the symmetric (n, n) matrix of best-k-match distances."""
    metric, all_frames = DffmMetric(), np.concatenate(dffms)
    end_indexes = np.cumsum([len(dffm) for dffm in dffms])
    lower_triangle = np.zeros((len(dffms), len(dffms)), dtype=np.float32)
    for row in range(1, len(dffms)):
        preceding_frames = all_frames[: end_indexes[row - 1]]
        frame_distances = metric.compute_frame_distances(dffms[row], preceding_frames)
        for column, block in enumerate(np.split(frame_distances, end_indexes[: row - 1], axis=1)):
            lower_triangle[row, column] = metric.compute_video_distance(
                block[find_best_k_match(block)], dffms[row], dffms[column]
            )
        on_progress()
    return lower_triangle + lower_triangle.T


def _find_medoids(
    distance_matrix: FloatArray, k: int | None, on_progress: ProgressCallback
) -> IndexArray:
    """Return (k,) indexes into `distance_matrix`, (n, n), whose diagonal is set to 0 in place."""
    import kmedoids  # It imports scikit-learn, which assigning a new video does not need.

    video_count = len(distance_matrix)
    np.fill_diagonal(distance_matrix, 0)

    def run_fasterpam(cluster_count: int, seed: int = 0) -> "kmedoids.KMedoidsResult":
        on_progress()
        return kmedoids.fasterpam(distance_matrix, cluster_count, random_state=seed, n_cpu=1)

    def compute_silhouette(cluster_count: int) -> float:
        labels = run_fasterpam(cluster_count).labels
        mean_score, _sample_scores = kmedoids.silhouette(distance_matrix, labels, n_cpu=1)
        return float(mean_score)

    if k is None:
        max_k = max(2, min(video_count // 2, round(_MAX_K_FACTOR * math.sqrt(video_count))))
        candidates = np.unique(np.geomspace(2, max_k, _K_CANDIDATE_COUNT).round().astype(int))
        k = max(candidates.tolist(), key=compute_silhouette) if len(candidates) > 1 else 2
    if k >= video_count:
        return np.arange(video_count)
    results = (run_fasterpam(k, seed) for seed in range(_RESTART_COUNT))
    return np.asarray(min(results, key=lambda result: result.loss).medoids, dtype=np.intp)


def _build_partition(
    medoids: IndexArray, nearest_clusters: list[NearestCluster], centers: list[FloatArray]
) -> Partition:
    assignment = np.array([nearest.cluster_index for nearest in nearest_clusters], np.intp)
    distances = np.array([nearest.distance for nearest in nearest_clusters], np.float32)
    # Assign each medoid to its own cluster. Two medoids are at distance 0 if the keyframes of one
    # are a subset of the other's.
    assignment[medoids], distances[medoids] = np.arange(len(medoids)), 0
    return Partition(medoids, assignment, distances, centers)
