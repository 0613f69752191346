"""Requesting, listing and activating classifiers."""

from videotovecs.algorithms.classification.dataset import Target
from videotovecs.algorithms.classification.estimators import Method
from videotovecs.db.ids import generate_id
from videotovecs.db.models import Classifier
from videotovecs.db.states import Status
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.exceptions import ConflictError, InvalidInputError, NotFoundError
from videotovecs.services.context import AppContext
from videotovecs.services.events import record_event
from videotovecs.services.jobs.enqueue import enqueue_learning_job


def get_classifier(uow: UnitOfWork, classifier_id: str) -> Classifier:
    classifier = uow.learning_runs.find_by_id(Classifier, classifier_id)
    if classifier is None:
        raise NotFoundError("classifier_not_found", f"There is no classifier {classifier_id!r}.")
    return classifier


def find_active_classifier(uow: UnitOfWork, target: str) -> Classifier | None:
    return uow.learning_runs.find_by_id(Classifier, uow.collection.get_classifier_id(target))


def list_classifiers(uow: UnitOfWork) -> list[Classifier]:
    """Newest first. An automatic run that had too few examples is omitted: nobody requested it."""
    return [
        classifier
        for classifier in uow.classifiers.list_newest_first()
        if not (classifier.automatic and classifier.error_code == "too_few_examples")
    ]


def request_classifier(context: AppContext, target: Target, method: Method, activate: bool) -> str:
    """Queue a training run, and return its id."""
    if (target, method) == ("genre", "classifier_chain"):
        detail = (
            'classifier_chain predicts several labels at once. Use it with the target "labels".'
        )
        raise InvalidInputError("method_not_for_target", detail)
    with context.write() as uow:
        if not uow.classifiers.has_examples(target, uow.collection.profile.id):
            raise ConflictError("too_few_examples", f"No indexed video has your own {target} yet.")
        run = Classifier(
            id=generate_id("classifier"), target=target, method=method, activate=activate
        )
        uow.learning_runs.add(run)
        enqueue_learning_job(context, uow, immediate=True)
    return run.id


def activate_classifier(context: AppContext, classifier_id: str) -> None:
    with context.write(exclusive=True) as uow:
        classifier = get_classifier(uow, classifier_id)
        if classifier.status != Status.READY:
            detail = f"This classifier is {classifier.status}. Only a ready one can be activated."
            raise ConflictError("classifier_not_ready", detail)
        if classifier.profile_id != uow.collection.profile.id:
            detail = "This classifier was trained before a re-index. Train a new one."
            raise ConflictError("classifier_outdated", detail)
        set_active_classifier(uow, classifier.target, classifier.id)
        enqueue_learning_job(context, uow, immediate=True)


def set_active_classifier(uow: UnitOfWork, target: str, classifier_id: str | None) -> None:
    """`uow` holds the exclusive collection lock."""
    if target == "genre":
        uow.collection.genre_classifier_id = classifier_id
    else:
        uow.collection.label_classifier_id = classifier_id
    uow.collection.increase_revision()
    record_event(uow, "classifier.activated")
