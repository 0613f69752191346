"""Cluster names, generated from the genres and detected objects of the member videos."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from videotovecs.algorithms.types import IndexArray

_MIN_SUPPORT_FRACTION = 0.25
"""The fraction of a cluster's videos that an object or a second genre needs to be in the name."""
_MIN_SUPPORT_COUNT = 2
"""In videos. A single video may have a false detection or a wrong genre."""
_MIN_LIFT = 1.5
"""The ratio of a distinctive object's frequency in the cluster to that in all videos."""
_MAX_GENRE_COUNT = 2
_MAX_OBJECT_COUNT = 2
"""With `_MAX_GENRE_COUNT`, keeps a name short enough for a table cell."""


def name_clusters(
    assignment: IndexArray, genres: Sequence[str | None], objects: Sequence[Sequence[str]]
) -> list[str]:
    """Return a unique name for each cluster, such as "Cooking: bowl, spoon".

    `assignment`, `genres` and `objects` are (n,): each video's cluster index, genre and objects.
    """
    overall_frequencies = _compute_object_frequencies(objects)
    names: list[str] = []
    for cluster_index in range(int(assignment.max()) + 1):
        rows = np.flatnonzero(assignment == cluster_index).tolist()
        cluster_frequencies = _compute_object_frequencies([objects[row] for row in rows])
        genre_text = _format_dominant_genres([genres[row] for row in rows])
        object_text = _format_distinctive_objects(
            cluster_frequencies, overall_frequencies, len(rows)
        )
        base_name = ": ".join(text for text in (genre_text, object_text) if text) or "Videos"
        name = base_name = base_name[0].upper() + base_name[1:]
        suffix_number = 1
        while name in names:
            suffix_number += 1
            name = f"{base_name} ({suffix_number})"
        names.append(name)
    return names


def _compute_min_support(cluster_size: int) -> float:
    return max(_MIN_SUPPORT_FRACTION * cluster_size, _MIN_SUPPORT_COUNT)


def _compute_object_frequencies(objects: Sequence[Sequence[str]]) -> dict[str, float]:
    """Return the fraction of the videos that contain each object."""
    counts = Counter(name for video_objects in objects for name in set(video_objects))
    return {name: count / len(objects) for name, count in counts.items()}


def _format_dominant_genres(genres: list[str | None]) -> str:
    """Join the most frequent genre and any other that has the minimum support."""
    most_common = Counter(genre for genre in genres if genre).most_common(_MAX_GENRE_COUNT)
    min_support = _compute_min_support(len(genres))
    return " / ".join(
        genre
        for rank, (genre, count) in enumerate(most_common)
        if rank == 0 or count >= min_support
    )


def _format_distinctive_objects(
    cluster_frequencies: dict[str, float], overall_frequencies: dict[str, float], cluster_size: int
) -> str:
    """Join the objects whose frequency in the cluster most exceeds their overall frequency."""
    names = [
        name
        for name, frequency in cluster_frequencies.items()
        if frequency >= _compute_min_support(cluster_size) / cluster_size
        and frequency >= _MIN_LIFT * overall_frequencies[name]
    ]
    names.sort(key=lambda name: (overall_frequencies[name] - cluster_frequencies[name], name))
    return ", ".join(names[:_MAX_OBJECT_COUNT])
