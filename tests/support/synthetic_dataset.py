"""Small synthetic datasets with known genres and labels."""

from dataclasses import dataclass

import numpy as np

from videotovecs.algorithms.classification.feature_batch import FeatureBatch
from videotovecs.algorithms.dffm import DFFM_DIMENSION
from videotovecs.algorithms.types import l2_normalize
from videotovecs.algorithms.zero_shot import Vocabulary

CLASS_NAMES = tuple("abcd")
CLASS_COUNT = len(CLASS_NAMES)
DEFAULT_SCENE_DIMENSION = 768


@dataclass(frozen=True)
class ClassPrototypes:
    scene_vectors: np.ndarray
    """(CLASS_COUNT, d)"""
    dffms: np.ndarray
    """(CLASS_COUNT, 368)"""
    informative_vocabulary: Vocabulary
    """Its text vectors correlate with `scene_vectors`, so zero-shot prediction is accurate."""
    random_vocabulary: Vocabulary
    """Its text vectors are independent of `scene_vectors`."""


@dataclass(frozen=True)
class SyntheticDataset:
    features: FeatureBatch
    dffms: list
    """Each video's (k, 368) DFFMs."""
    y_true: np.ndarray
    """(n, CLASS_COUNT)"""


def generate_prototypes(scene_dimension=DEFAULT_SCENE_DIMENSION):
    rng, shape = np.random.default_rng(1), (CLASS_COUNT, scene_dimension)
    scene_vectors = l2_normalize(rng.normal(size=shape))
    dffms = rng.poisson(0.3, size=(CLASS_COUNT, DFFM_DIMENSION))
    text_vectors = l2_normalize(0.25 * scene_vectors + l2_normalize(rng.normal(size=shape)))
    return ClassPrototypes(
        scene_vectors,
        dffms,
        informative_vocabulary=Vocabulary(CLASS_NAMES, text_vectors),
        random_vocabulary=Vocabulary(CLASS_NAMES, l2_normalize(rng.normal(size=shape))),
    )


INFORMATIVE_VOCABULARY = generate_prototypes().informative_vocabulary
RANDOM_VOCABULARY = generate_prototypes().random_vocabulary


def generate_dataset(
    video_count, seed=0, *, multi_label=False, noise=1.0, scene_dimension=DEFAULT_SCENE_DIMENSION
):
    """Return videos of 2 to 4 keyframes. Video i has class i modulo `CLASS_COUNT`.

    With `multi_label`, it also has a random class, which may be the same. `noise` is the norm of
    the noise that is added to a keyframe's unit scene vector.
    """
    prototypes, rng = generate_prototypes(scene_dimension), np.random.default_rng(seed)
    y_true = np.zeros((video_count, CLASS_COUNT), dtype=bool)
    scene_vectors, dffms = [], []
    for row in range(video_count):
        first_class = row % CLASS_COUNT
        classes = [first_class, rng.integers(CLASS_COUNT) if multi_label else first_class]
        y_true[row, classes] = True
        keyframe_count = rng.integers(2, 5)
        keyframe_classes = np.resize(classes, keyframe_count)
        scene_noise = noise * l2_normalize(rng.normal(size=(keyframe_count, scene_dimension)))
        scene_vectors.append(l2_normalize(prototypes.scene_vectors[keyframe_classes] + scene_noise))
        dffm_noise = rng.normal(0, 0.3, (keyframe_count, DFFM_DIMENSION))
        dffms.append(np.float32(prototypes.dffms[keyframe_classes] + dffm_noise))
    return SyntheticDataset(FeatureBatch.from_keyframes(scene_vectors, dffms), dffms, y_true)


def select_vocabulary(vocabulary, class_indexes):
    names = tuple(vocabulary.names[index] for index in class_indexes)
    return Vocabulary(names, vocabulary.vectors[class_indexes])
