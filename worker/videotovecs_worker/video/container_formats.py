"""The accepted container formats. None of them can reference another file."""

from typing import NamedTuple

DEFAULT_CONTENT_TYPE = "application/octet-stream"

CONTENT_TYPE_BY_DEMUXER = {
    "mov": "video/mp4",
    "matroska": "video/x-matroska",
    "avi": "video/x-msvideo",
    "flv": "video/x-flv",
    "live_flv": "video/x-flv",
    "asf": "video/x-ms-asf",
    "ogg": "video/ogg",
    "mxf": "application/mxf",
    "dv": "video/dv",
    "rm": "application/vnd.rn-realmedia",
    "gif": "image/gif",
    "mpeg": "video/mpeg",
    "mpegts": "video/mp2t",
    "mpegvideo": "video/mpeg",
    **dict.fromkeys(
        ["h261", "h263", "h264", "hevc", "vvc", "m4v", "vc1", "av1", "obu"], DEFAULT_CONTENT_TYPE
    ),
    **dict.fromkeys(
        ["dirac", "dnxhd", "ivf", "nut", "yuv4mpegpipe", "wtv", "gxf", "dhav"], DEFAULT_CONTENT_TYPE
    ),
}
"""Keys are FFmpeg's demuxer names."""

AUDIO_DEMUXERS = ("mp3", "wav", "w64", "flac", "aac", "aiff", "ac3", "eac3", "caf", "amr")
"""Allowed only so that an audio file fails with `no_video_stream` and not `not_a_video`."""

ALLOWED_DEMUXERS = (*CONTENT_TYPE_BY_DEMUXER, *AUDIO_DEMUXERS)

HEADER_SIZE_BYTES = 512
"""Covers every signature below. The last is tar's, at offset 257."""
EBML_HEADER_SIZE_BYTES = 64
"""Covers the DocType element, which distinguishes WebM from Matroska."""
MAJOR_BRAND_OFFSET = 8
"""The byte offset of the major brand in the `ftyp` box of an ISO base media file."""


class _Signature(NamedTuple):
    offset: int
    magic: bytes


_NON_VIDEO_SIGNATURES = (
    *(_Signature(4, b"ftyp" + brand) for brand in (b"heic", b"heix", b"mif1", b"avif")),
    _Signature(257, b"ustar"),  # tar
    _Signature(0, b"PK\x03\x04"),  # ZIP
    _Signature(0, b"Rar!"),
    _Signature(0, b"7z\xbc\xaf"),
    _Signature(0, b"\x1f\x8b"),  # gzip
)
_VIDEO_SIGNATURES = (
    _Signature(4, b"ftyp"),  # MP4
    _Signature(4, b"moov"),  # QuickTime
    _Signature(4, b"mdat"),  # QuickTime
    _Signature(0, b"\x1a\x45\xdf\xa3"),  # Matroska, WebM
    _Signature(8, b"AVI "),
    _Signature(0, b"FLV\x01"),
    _Signature(0, b"\x30\x26\xb2\x75"),  # ASF
    _Signature(0, b"OggS"),
    _Signature(0, b"\x06\x0e\x2b\x34"),  # MXF
    _Signature(0, b".RMF"),  # RealMedia
    _Signature(0, b"GIF8"),
    _Signature(0, b"\x00\x00\x01\xba"),  # MPEG program stream
)


def has_non_video_signature(header: bytes) -> bool:
    """Return whether `header` starts a HEIF image or an archive, which a demuxer might accept."""
    return any(header.startswith(magic, offset) for offset, magic in _NON_VIDEO_SIGNATURES)


def has_video_signature(header: bytes) -> bool:
    return any(header.startswith(magic, offset) for offset, magic in _VIDEO_SIGNATURES)


def detect_content_type(demuxer_name: str, header: bytes) -> str:
    if demuxer_name == "matroska" and b"webm" in header[:EBML_HEADER_SIZE_BYTES]:
        return "video/webm"
    if demuxer_name == "mov" and header.startswith(b"qt  ", MAJOR_BRAND_OFFSET):
        return "video/quicktime"
    if demuxer_name == "mov" and header.startswith(b"3gp", MAJOR_BRAND_OFFSET):
        return "video/3gpp"
    return CONTENT_TYPE_BY_DEMUXER.get(demuxer_name, DEFAULT_CONTENT_TYPE)
