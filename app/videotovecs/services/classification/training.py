"""Training a classifier on the genres or labels that users set."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from typing import cast

import numpy as np

from videotovecs.algorithms.classification.dataset import Target
from videotovecs.algorithms.classification.estimators import Method
from videotovecs.algorithms.feature_profile import Profile
from videotovecs.db.ids import generate_id
from videotovecs.db.models import Classifier
from videotovecs.db.states import Status
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.services.classification.service import find_active_classifier
from videotovecs.services.classification.training_sets import encode_training_set
from videotovecs.services.context import AppContext
from videotovecs.services.taxonomy.embeddings import build_genre_vocabulary, build_label_vocabulary

MAX_LEARNED_LABELS = 1000
"""Only the most frequent labels are learned."""
KEPT_AUTOMATIC_CLASSIFIERS = 10


def build_automatic_classifier(uow: UnitOfWork, target: str) -> Classifier:
    """Return an unsaved run with the method of the active classifier."""
    active = find_active_classifier(uow, target)
    method = active.method if active else "auto"
    return Classifier(
        id=generate_id("classifier"), automatic=True, activate=True, target=target, method=method
    )


def train_classifier(
    context: AppContext, run: Classifier, profile: Profile, on_progress: Callable[[], None]
) -> bool:
    """Fill in `run`, and return whether it scored no worse than what it would replace."""
    # Imported here because scikit-learn is slow to import, and only this process needs it.
    from videotovecs.algorithms.classification import training

    with context.read() as uow:
        run.profile_id = profile.id
        run.video_count, run.fingerprint = uow.classifiers.summarize_examples(
            run.target, profile.id
        )
        examples = uow.classifiers.list_examples(run.target, profile.id)
        batch = uow.features.load_batch(profile.id, [example.video_pk for example in examples])
        if run.target == "genre":
            class_names = [[str(example.genre)] for example in examples]
            vocabulary = build_genre_vocabulary(context, uow, profile, on_progress)
        else:
            class_names = [example.labels for example in examples]
            label_counts = Counter(name for names in class_names for name in names)
            frequent_labels = dict(label_counts.most_common(MAX_LEARNED_LABELS))
            vocabulary = build_label_vocabulary(context, uow, profile, frequent_labels, on_progress)
        columns = {name: index for index, name in enumerate(vocabulary.names)}
        y_true = np.zeros((len(examples), len(columns)), dtype=bool)
        for row, names in zip(y_true, class_names, strict=True):
            row[[columns[name] for name in names if name in columns]] = True
        _, groups = np.unique([str(example.sha256) for example in examples], return_inverse=True)
        baseline = find_active_classifier(uow, run.target) if run.automatic else None
        try:
            result = training.train_classifier(
                cast(Target, run.target),
                cast(Method, run.method),
                batch.features,
                y_true,
                vocabulary,
                budget_s=context.settings.training_budget_s,
                baseline_method=cast(Method, baseline.chosen_method) if baseline else None,
                groups=groups,
                on_progress=on_progress,
            )
        except training.InsufficientExamplesError as error:
            run.mark_failed("too_few_examples", str(error))
            return False
    run.status, run.chosen_method = Status.READY, result.classifier.method
    run.model, run.report = result.classifier.to_bytes(), asdict(result.report)
    run.training_set = encode_training_set(batch.video_pks)
    return result.matches_baselines


def save_classifier(uow: UnitOfWork, run: Classifier) -> None:
    """Store `run`. Of the automatic classifiers, only the latest and the active one are kept."""
    uow.learning_runs.save(run)
    active_id = uow.collection.get_classifier_id(run.target)
    uow.classifiers.delete_old_automatic(run.target, KEPT_AUTOMATIC_CLASSIFIERS, active_id)
