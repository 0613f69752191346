"""A trained classifier: prediction and serialization. This does not import scikit-learn."""

import io
import json
from dataclasses import asdict, dataclass

import numpy as np

from videotovecs.algorithms import zero_shot
from videotovecs.algorithms.classification.activations import convert_to_probabilities
from videotovecs.algorithms.classification.calibration import Calibration
from videotovecs.algorithms.classification.dataset import ModelParameters, Target
from videotovecs.algorithms.classification.ensemble import Ensemble, EnsembleMember
from videotovecs.algorithms.classification.estimators import ESTIMATORS, Method
from videotovecs.algorithms.classification.feature_batch import FeatureBatch
from videotovecs.algorithms.classification.zero_shot_fallback import ZeroShotFallback
from videotovecs.algorithms.types import FloatArray
from videotovecs.algorithms.zero_shot import Vocabulary

# Keys of the serialized header. Stored classifiers depend on the values.
_ENSEMBLE_KEY = "blend"
_LOGIT_PENALTIES_KEY = "handicaps"


@dataclass(frozen=True)
class Classifier:
    target: Target
    method: Method
    """If `auto` was requested, the method that it selected."""
    names: tuple[str, ...]
    """The t classes that had training examples."""
    ensemble: Ensemble
    models: dict[Method, ModelParameters]
    """The parameters of each member of `ensemble`."""
    zero_shot_fallback: ZeroShotFallback

    def to_bytes(self) -> bytes:
        """Serialize as an .npz file without pickled objects. One array is a JSON header."""
        header = {
            "target": self.target,
            "method": self.method,
            "names": self.names,
            _ENSEMBLE_KEY: asdict(self.ensemble),
            _LOGIT_PENALTIES_KEY: self.zero_shot_fallback.logit_penalties,
        }
        arrays: ModelParameters = {
            "header": np.array(json.dumps(header)),
            "centroids": self.zero_shot_fallback.centroids,
        }
        for method, parameters in self.models.items():
            arrays |= {f"{method}/{name}": array for name, array in parameters.items()}
        buffer = io.BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Classifier":
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").item())
        fallback = ZeroShotFallback(arrays.pop("centroids"), header[_LOGIT_PENALTIES_KEY])
        members = tuple(
            EnsembleMember(member["method"], member["weight"], Calibration(**member["calibration"]))
            for member in header[_ENSEMBLE_KEY]["members"]
        )
        ensemble = Ensemble(members, Calibration(**header[_ENSEMBLE_KEY]["calibration"]))
        models: dict[Method, ModelParameters] = {method: {} for method in ensemble.methods}
        for key, array in arrays.items():
            method, name = key.split("/")
            models[method][name] = array
        names = tuple(header["names"])
        return cls(header["target"], header["method"], names, ensemble, models, fallback)


def predict_genres(
    classifier: Classifier | None, features: FeatureBatch, genres: Vocabulary
) -> FloatArray:
    """Return (n, c) probabilities of `genres`, which may differ from the genres of training.

    If `classifier` is None, the prediction is zero-shot.
    """
    if classifier is None:
        logits = zero_shot.compute_logits(features.mean_scene, genres.vectors)
        return convert_to_probabilities("genre", logits)
    return classifier.zero_shot_fallback.extend_probabilities(
        features.mean_scene, genres, classifier.names, predict_labels(classifier, features)
    )


def predict_labels(classifier: Classifier, features: FeatureBatch) -> FloatArray:
    """Return (n, t) probabilities of `classifier.names`."""
    features = features.subsample_keyframes()
    logits_by_method = {
        method: ESTIMATORS[method].compute_logits(parameters, features)
        for method, parameters in classifier.models.items()
    }
    return classifier.ensemble.compute_probabilities(classifier.target, logits_by_method)
