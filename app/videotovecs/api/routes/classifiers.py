"""Training, comparing and activating classifiers."""

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool

from videotovecs.api.dependencies import AppContextDep
from videotovecs.api.long_polling import LongPollDep
from videotovecs.api.route_policy import ConcurrencyClass, RoutePolicy
from videotovecs.api.schemas.classification import (
    Classifier,
    Classifiers,
    Evaluation,
    TrainingRequest,
)
from videotovecs.services.classification import evaluation
from videotovecs.services.classification import service as classifier_service

router = APIRouter(tags=["Classifiers"])


@router.post("/classifiers", summary="Train a classifier", status_code=202)
async def train_classifier(
    response: Response,
    context: AppContextDep,
    long_poll: LongPollDep,
    body: TrainingRequest | None = None,
) -> Classifier:
    """In the background. Once it is active, automatic retraining uses its method."""
    body = body or TrainingRequest()
    classifier_id = await run_in_threadpool(
        classifier_service.request_classifier, context, body.target, body.method, body.activate
    )
    response.headers["Location"] = f"/classifiers/{classifier_id}"
    return await get_classifier(classifier_id, context, long_poll)


@router.get("/classifiers", summary="List classifiers, newest first")
def list_classifiers(context: AppContextDep) -> Classifiers:
    with context.read() as uow:
        return Classifiers.from_rows(classifier_service.list_classifiers(uow), uow.collection)


@router.get("/classifiers/{classifier_id}", summary="Get a classifier")
async def get_classifier(
    classifier_id: str, context: AppContextDep, long_poll: LongPollDep
) -> Classifier:
    def fetch_classifier() -> Classifier:
        with context.read() as uow:
            row = classifier_service.get_classifier(uow, classifier_id)
            return Classifier.from_row(row, uow.collection)

    return await long_poll.wait_for_terminal_status(fetch_classifier)


@router.post("/classifiers/{classifier_id}/activate", summary="Activate a classifier")
async def activate_classifier(
    classifier_id: str, context: AppContextDep, long_poll: LongPollDep
) -> Classifier:
    await run_in_threadpool(classifier_service.activate_classifier, context, classifier_id)
    return await get_classifier(classifier_id, context, long_poll)


@router.get(
    "/evaluation",
    name="evaluate",
    summary="Score search, clusters and classifiers on your own labels",
)
@RoutePolicy(concurrency_class=ConcurrencyClass.EVALUATION)
def evaluate_collection(context: AppContextDep) -> Evaluation:
    with context.read() as uow:
        return Evaluation.from_result(evaluation.evaluate_collection(context, uow), uow.collection)
