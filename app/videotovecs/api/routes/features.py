"""A video's shots, detected objects and feature vectors."""

import io
from typing import Literal

import numpy as np
from fastapi import APIRouter, Response

from videotovecs.algorithms.dffm import COCO_CLASSES
from videotovecs.api.dependencies import AppContextDep, UrlSignerDep
from videotovecs.api.schemas.features import Features, Shots, build_feature_columns
from videotovecs.services.videos.features import get_keyframe_vectors, list_shots
from videotovecs.services.videos.service import get_indexed_video

router = APIRouter(tags=["Videos"])


@router.get("/videos/{video_id}/shots", summary="Get a video's shots, keyframes and objects")
def get_shots(video_id: str, context: AppContextDep, url_signer: UrlSignerDep) -> Shots:
    with context.read() as uow:
        shots = list_shots(uow, get_indexed_video(uow, video_id))
    return Shots.from_result(shots, video_id, url_signer)


@router.get(
    "/videos/{video_id}/features",
    summary="Get a video's feature vectors",
    response_model=Features,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
def get_features(
    video_id: str, context: AppContextDep, format: Literal["json", "npz"] = "json"
) -> Features | Response:
    """`format=npz` gives the same names as NumPy arrays, with one row for each keyframe."""
    with context.read() as uow:
        vectors = get_keyframe_vectors(uow, get_indexed_video(uow, video_id))
    if format == "json":
        return Features.from_result(vectors)
    file, columns = io.BytesIO(), build_feature_columns(vectors)
    np.savez(file, allow_pickle=False, profile=vectors.profile_id, classes=COCO_CLASSES, **columns)
    headers = {"Content-Disposition": f'attachment; filename="{video_id}.npz"'}
    return Response(file.getvalue(), headers=headers, media_type="application/octet-stream")
