"""The genre list."""

from fastapi import APIRouter

from videotovecs.api.dependencies import AppContextDep
from videotovecs.api.route_policy import ConcurrencyClass, RoutePolicy
from videotovecs.api.schemas.taxonomy import Genres
from videotovecs.services.taxonomy.genres import GenreDefinition, list_genres, replace_genres

router = APIRouter(tags=["Genres and labels"])


@router.get("/genres", summary="Get the genre list")
def get_genres(context: AppContextDep) -> Genres:
    with context.read() as uow:
        return Genres.from_rows(list_genres(uow))


@router.put("/genres", summary="Replace the genre list")
@RoutePolicy(concurrency_class=ConcurrencyClass.BULK_WRITE)
def set_genres(body: Genres, context: AppContextDep) -> Genres:
    """No video is indexed again. A genre that a video has cannot be removed."""
    definitions = [
        GenreDefinition(genre.name, (genre.description or "").strip() or None)
        for genre in body.items
    ]
    return Genres.from_rows(replace_genres(context, definitions))
