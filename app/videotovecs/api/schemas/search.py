"""The results of similarity search, text and image search, and copy search."""

from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel, Field

from videotovecs.algorithms.copy_detection.matcher import Segment
from videotovecs.algorithms.distances import MetricName
from videotovecs.api.schemas.videos import Video
from videotovecs.api.signed_urls import UrlSigner
from videotovecs.services.search import similarity_search
from videotovecs.services.search.copy_search import CopyMatch
from videotovecs.services.search.query_search import SearchHit


class KeyframeMatch(BaseModel):
    query_time_s: float
    query_image_url: str
    time_s: float
    image_url: str
    distance: float


class SimilarVideo(BaseModel):
    video: Video
    distance: float
    matches: list[KeyframeMatch] = Field(description="The matched keyframes, nearest first.")

    @classmethod
    def from_result(
        cls, result: similarity_search.SimilarVideo, query_video_id: str, url_signer: UrlSigner
    ) -> Self:
        matches = [
            KeyframeMatch(
                query_time_s=pair.query_time_s,
                query_image_url=url_signer.build_keyframe_url(query_video_id, pair.query_index),
                time_s=pair.time_s,
                image_url=url_signer.build_keyframe_url(result.video.id, pair.index),
                distance=pair.distance,
            )
            for pair in result.pairs
        ]
        video = Video.from_row(result.video, url_signer)
        return cls(video=video, distance=result.distance, matches=matches)


class SimilarVideos(BaseModel):
    metric: MetricName
    items: list[SimilarVideo]

    @classmethod
    def from_result(
        cls,
        results: Iterable[similarity_search.SimilarVideo],
        metric: MetricName,
        query_video_id: str,
        url_signer: UrlSigner,
    ) -> Self:
        items = [SimilarVideo.from_result(result, query_video_id, url_signer) for result in results]
        return cls(metric=metric, items=items)


class Hit(BaseModel):
    video: Video
    score: float = Field(description="Higher is better. Compare scores of one query only.")
    time_s: float = Field(description="The time of the keyframe that matched.")
    image_url: str


class Hits(BaseModel):
    items: list[Hit]

    @classmethod
    def from_result(cls, hits: Iterable[SearchHit], url_signer: UrlSigner) -> Self:
        items = [
            Hit(
                video=Video.from_row(hit.video, url_signer),
                score=hit.score,
                time_s=hit.time_s,
                image_url=url_signer.build_keyframe_url(hit.video.id, hit.keyframe_index),
            )
            for hit in hits
        ]
        return cls(items=items)


class Copy(BaseModel):
    video: Video
    score: float = Field(description="The fraction of the shorter video that is in the longer one.")
    segments: list[Segment] = Field(description="The shared time ranges, in the query's order.")


class Copies(BaseModel):
    items: list[Copy]

    @classmethod
    def from_result(cls, matches: Iterable[CopyMatch], url_signer: UrlSigner) -> Self:
        items = [
            Copy(
                video=Video.from_row(match.video, url_signer),
                score=match.overlap.score,
                segments=list(match.overlap.segments),
            )
            for match in matches
        ]
        return cls(items=items)
