"""A video's predicted genre and labels, and its cluster."""

from fastapi import APIRouter

from videotovecs.api.dependencies import AppContextDep
from videotovecs.api.schemas.predictions import Category
from videotovecs.services.classification.predictions import predict_categories
from videotovecs.services.videos.service import get_indexed_video

router = APIRouter(tags=["Genres and labels"])


@router.get("/videos/{video_id}/category", summary="Get a video's genre, labels and cluster")
def get_category(video_id: str, context: AppContextDep) -> Category:
    with context.read() as uow:
        video = get_indexed_video(uow, video_id)
        return Category.from_result(predict_categories(context, uow, [video.pk])[video.pk])
