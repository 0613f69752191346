"""The Models page: a comparison of classifiers, and the genre list."""

from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request, Response

from videotovecs.algorithms.classification.estimators import Method
from videotovecs.api.dependencies import AppContextDep
from videotovecs.api.route_policy import RoutePolicy
from videotovecs.api.schemas.classification import Classifiers
from videotovecs.api.schemas.taxonomy import Genres
from videotovecs.dashboard.rendering import PageRoute, render_template
from videotovecs.services.classification.service import list_classifiers
from videotovecs.services.taxonomy.genres import list_genres

router = APIRouter(route_class=PageRoute)


@router.get("/ui/models", name="models_page")
@RoutePolicy(is_page=True)
def render_classifiers(
    request: Request,
    context: AppContextDep,
    selected_id: Annotated[str | None, Query(alias="classifier")] = None,
) -> Response:
    """It shows the report of `selected_id`: by default of an active one, for genres first."""
    with context.read() as uow:
        classifiers = Classifiers.from_rows(list_classifiers(uow), uow.collection).items
        genres = Genres.from_rows(list_genres(uow)).items
    selected = max(
        (classifier for classifier in classifiers if classifier.per_label),
        key=lambda item: (item.id == selected_id, item.active, item.target == "genre"),
        default=None,
    )
    return render_template(
        request,
        "classifiers.html",
        classifiers=classifiers,
        selected=selected,
        methods=get_args(Method),
        genres=genres,
    )
