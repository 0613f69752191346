"""Literal, pure-Python implementations of the distance definitions, used as a test oracle.

A video is a list of keyframes in the format of `GET /videos/{id}/features`.
"""

import math


def find_best_k_match(distance_matrix):
    """Return the matched (row, column) pairs, in the order in which the paper selects them."""
    cells = {(i, j): value for i, row in enumerate(distance_matrix) for j, value in enumerate(row)}
    matches = []
    while cells:
        row, column = min(cells, key=cells.get)
        matches.append((row, column))
        cells = {(i, j): value for (i, j), value in cells.items() if i != row and j != column}
    return matches


def compute_dffm_distance(video_a, video_b, alpha=(0.25, 0.25, 0.25, 0.25)):
    weights = dict(zip(("ov", "sv", "bv", "convpv"), alpha, strict=True))

    def compute_frame_distance(a, b):
        return sum(weight * math.dist(a[block], b[block]) for block, weight in weights.items())

    distance_matrix = [[compute_frame_distance(a, b) for b in video_b] for a in video_a]
    return sum(distance_matrix[i][j] for i, j in find_best_k_match(distance_matrix))


def compute_scene_distance(video_a, video_b):
    vectors_a = [keyframe["scene"] for keyframe in video_a]
    vectors_b = [keyframe["scene"] for keyframe in video_b]
    distance_matrix = [[_compute_cosine_distance(a, b) for b in vectors_b] for a in vectors_a]
    matched_distances = [distance_matrix[i][j] for i, j in find_best_k_match(distance_matrix)]
    mean_vector_distance = _compute_cosine_distance(
        _sum_vectors(vectors_a), _sum_vectors(vectors_b)
    )
    return sum(matched_distances) / len(matched_distances) / 2 + mean_vector_distance / 2


def _sum_vectors(vectors):
    return [sum(column) for column in zip(*vectors, strict=True)]


def _compute_cosine_distance(a, b):
    return 1 - sum(x * y for x, y in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b)
