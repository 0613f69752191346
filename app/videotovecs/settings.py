"""The settings, read from `VIDEOTOVECS_*` environment variables. See docs/settings.md."""

import os
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


def _split_comma_list(value: str | list[str]) -> list[str]:
    items = value.split(",") if isinstance(value, str) else value
    return [item.strip() for item in items if item.strip()]


def _normalize_origins(urls: list[str]) -> list[str]:
    """Return the origins as browsers send them: in lowercase, with no trailing slash."""
    return [url.rstrip("/").lower() for url in urls]


def _get_default_directory(root_directory: str, user_directory: Path) -> Path:
    # Postgres does not run as root, and its account cannot access root's home directory.
    return Path(root_directory) if os.geteuid() == 0 else user_directory


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split_comma_list)]
ResolvedPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="VIDEOTOVECS_", env_ignore_empty=True, hide_input_in_errors=True
    )

    data_dir: ResolvedPath = _get_default_directory(
        "/var/lib/videotovecs", platformdirs.user_data_path("videotovecs")
    )
    cache_dir: ResolvedPath = _get_default_directory(
        "/var/cache/videotovecs", platformdirs.user_cache_path("videotovecs")
    )
    server_binaries: ResolvedPath | None = None
    database_url: str | None = Field(None, repr=False)
    broker_url: str | None = Field(None, repr=False)
    storage_url: str | None = None
    source_roots: CommaList = []

    detector: Literal["detr", "retinanet"] | None = None
    retinanet_weights: ResolvedPath | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "fp32", "fp16"] = "auto"
    threads: PositiveInt | None = None
    ingest_slots: PositiveInt | None = None
    lease_s: PositiveFloat = 45
    max_attempts: PositiveInt = 3
    training_budget_s: PositiveFloat = 60

    api_keys: CommaList = Field([], repr=False)
    read_keys: CommaList = Field([], repr=False)
    cors_origins: Annotated[CommaList, AfterValidator(_normalize_origins)] = []

    max_upload_bytes: PositiveInt = 100 * 10**9
    max_duration_s: PositiveFloat = 12 * 3600
    max_pixels: PositiveInt = 8192 * 4320
    max_keyframes: PositiveInt = 2000
    max_metadata_bytes: PositiveInt = 64 * 1024
    max_labels: PositiveInt = 100
    max_genres: PositiveInt = 500
    max_csv_bytes: PositiveInt = 32 * 1024**2
    max_picture_bytes: PositiveInt = 32 * 1024**2
    max_picture_pixels: PositiveInt = 64 * 10**6
    max_wait_s: PositiveFloat = 3600

    @property
    def thread_count(self) -> int:
        """`threads`, or the CPU count that the affinity mask and the cgroup quota allow."""
        import joblib  # Slow to import, and rarely needed.

        return self.threads or int(joblib.cpu_count())
