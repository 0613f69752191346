"""The relevance of a video to a text or image query.

`query_vector` is (d,) and `scene_vectors` is (n, d), for a video with n keyframes.
"""

from typing import NamedTuple

from videotovecs.algorithms.distances import compute_mean_vector
from videotovecs.algorithms.types import FloatArray


class QueryScore(NamedTuple):
    score: float
    keyframe_index: int
    """The keyframe that is most similar to the query."""


def score_text_query(query_vector: FloatArray, scene_vectors: FloatArray) -> QueryScore:
    """Average the cosine similarities to the most similar keyframe and to the mean vector.

    Both count because a text may describe one keyframe or the whole video.
    """
    keyframe_similarity, keyframe_index = score_image_query(query_vector, scene_vectors)
    video_similarity = float(compute_mean_vector(scene_vectors) @ query_vector)
    return QueryScore((keyframe_similarity + video_similarity) / 2, keyframe_index)


def score_image_query(query_vector: FloatArray, scene_vectors: FloatArray) -> QueryScore:
    """Return the cosine similarity to the most similar keyframe."""
    similarities = scene_vectors @ query_vector
    keyframe_index = int(similarities.argmax())
    return QueryScore(float(similarities[keyframe_index]), keyframe_index)
