import numpy as np

from videotovecs.algorithms.clustering.id_matching import match_cluster_ids


def test_ids_persist_when_a_cluster_grows_or_splits():
    previous_ids = ["a"] * 5 + ["b"] * 3 + [None] * 20
    assignment = [2, 2, 2, 0, 0] + [1] * 3 + [1] * 19 + [3]
    assert match_cluster_ids(previous_ids, np.array(assignment)) == [None, "b", "a", None]


def test_id_is_dropped_when_no_new_cluster_overlaps_enough():
    assert match_cluster_ids(["a"] * 5, np.arange(5)) == [None] * 5
