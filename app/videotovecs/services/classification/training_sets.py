"""Which videos a classifier was trained on, so that deleting one of them supersedes it."""

import zlib
from collections.abc import Sequence

import numpy as np

from videotovecs.db.models import Classifier
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.services.context import AppContext


def encode_training_set(video_pks: Sequence[int]) -> bytes:
    """The gaps between the sorted keys, which compress well."""
    return zlib.compress(np.diff(sorted(video_pks), prepend=0).astype("<i8").tobytes())


def includes_deleted_video(uow: UnitOfWork, classifier: Classifier, fingerprint: str) -> bool:
    """`fingerprint` is that of the current examples for `classifier.target`."""
    if classifier.report is None or classifier.fingerprint == fingerprint:
        return False
    if classifier.training_set is None:  # Stored by 0.1.0, so any later deletion counts.
        return uow.events.has_event_since("video.deleted", classifier.created_at)
    video_pks = np.frombuffer(zlib.decompress(classifier.training_set), "<i8").cumsum()
    return uow.videos.count_existing(video_pks.tolist()) < len(video_pks)


def redact_reports(context: AppContext, target: str) -> None:
    """Remove the labels of deleted videos from the reports of inactive classifiers.

    Their training sets are emptied, so a user who activates one again is not overruled.
    """
    with context.read() as uow:
        fingerprint = uow.classifiers.summarize_examples(
            target, uow.collection.profile.id
        ).fingerprint
        classifiers = [
            classifier
            for classifier in uow.classifiers.list_newest_first(target)
            if classifier.id != uow.collection.get_classifier_id(target)
            and includes_deleted_video(uow, classifier, fingerprint)
        ]
        used_labels = uow.videos.list_used_labels() if classifiers and target == "labels" else set()
    for classifier in classifiers:
        report = dict(classifier.report or {})
        if target == "labels":
            report["per_label"] = [row for row in report["per_label"] if row["name"] in used_labels]
        with context.autocommit() as uow:
            uow.classifiers.update_report(classifier.pk, report, encode_training_set([]))
