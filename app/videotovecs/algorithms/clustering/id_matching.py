"""Matching of new clusters to previous ones, so that cluster ids persist across re-clustering."""

from collections import Counter
from collections.abc import Sequence

from videotovecs.algorithms.types import IndexArray

_MIN_JACCARD_INDEX = 0.25
"""Of the videos of a previous and a new cluster. Below it, the new cluster gets a new id."""


def match_cluster_ids(
    previous_ids: Sequence[str | None], assignment: IndexArray
) -> list[str | None]:
    """Return, for each of the k new clusters, the id of the matching previous cluster, or None.

    `previous_ids` and `assignment` are (n,): each video's previous cluster id and new cluster
    index. Videos without a previous id are ignored, so adding videos does not change an id.
    """
    pairs = [
        (previous_id, cluster_index)
        for previous_id, cluster_index in zip(previous_ids, assignment.tolist(), strict=True)
        if previous_id is not None
    ]
    previous_sizes = Counter(previous_id for previous_id, _ in pairs)
    new_sizes = Counter(cluster_index for _, cluster_index in pairs)
    matched_ids: list[str | None] = [None] * (int(assignment.max()) + 1)
    for (previous_id, cluster_index), intersection_size in Counter(pairs).most_common():
        union_size = previous_sizes[previous_id] + new_sizes[cluster_index] - intersection_size
        if (
            intersection_size / union_size >= _MIN_JACCARD_INDEX
            and matched_ids[cluster_index] is None
            and previous_id not in matched_ids
        ):
            matched_ids[cluster_index] = previous_id
    return matched_ids
