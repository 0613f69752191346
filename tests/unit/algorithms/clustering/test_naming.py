import numpy as np

from videotovecs.algorithms.clustering.naming import name_clusters


def test_second_genre_or_object_needs_at_least_two_videos():
    genres = ["cooking"] * 3 + ["music"] * 2 + ["news"] * 2 + ["sports"]
    objects = [["bowl"]] * 2 + [[]] * 5 + [["cow"]]
    names = name_clusters(np.array([0] * 5 + [1] * 3), genres, objects)
    assert names == ["Cooking / music: bowl", "News"]


def test_names_are_unique_and_use_genres_and_distinctive_objects():
    genres = ["cooking", "cooking", "news", "news", "news", "news", None, "music"]
    objects = [["person", "bowl"]] * 2 + [["person"]] * 6
    names = name_clusters(np.array([0, 0, 1, 1, 2, 2, 3, 0]), genres, objects)
    assert names == ["Cooking: bowl", "News", "News (2)", "Videos"]
