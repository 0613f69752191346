"""Creating a library, and checking that an existing one can be opened."""

import logging
import secrets
from dataclasses import asdict

from videotovecs.algorithms.feature_profile import Profile
from videotovecs.db import migrations
from videotovecs.db.models import DEFAULT_COLLECTION_NAME, DEFAULT_COLLECTION_PK, Collection
from videotovecs.db.session import Database
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.inference.registry import build_default_profile, get_encoder_spec
from videotovecs.services.taxonomy.default_genres import add_default_genres
from videotovecs.settings import Settings

logger = logging.getLogger(__name__)

_SECRET_LENGTH_BYTES = 32


def get_configured_profile(settings: Settings, current: Profile | None = None) -> Profile:
    """Return the profile that the settings specify. Without a detector, `current` keeps its own."""
    detector = settings.detector or (current.detector if current else "detr")
    return build_default_profile(detector, settings.retinanet_weights)


def migrate_library(database: Database, settings: Settings) -> None:
    """Create the library, or upgrade it to this release, in one transaction."""
    with migrations.upgrade_schema(database) as uow:
        if not uow.collections.list_all():
            profile_json = asdict(get_configured_profile(settings))
            uow.collections.create(
                Collection(
                    pk=DEFAULT_COLLECTION_PK,
                    name=DEFAULT_COLLECTION_NAME,
                    profile_json=profile_json,
                )
            )
            uow.collections.add_url_signing_secret(secrets.token_bytes(_SECRET_LENGTH_BYTES))
            add_default_genres(uow)
        create_all_vector_indexes(uow)


def create_all_vector_indexes(uow: UnitOfWork) -> None:
    for collection in uow.collections.list_all():
        create_vector_indexes(uow.for_collection(collection.pk))


def create_vector_indexes(uow: UnitOfWork) -> None:
    for profile in uow.collection.profiles:
        uow.vector_indexes.create_missing(profile.id, get_encoder_spec(profile).dimension)


def get_url_signing_secret(database: Database) -> bytes:
    with database.read() as uow:
        return uow.collections.get_url_signing_secret()


def check_library(database: Database, settings: Settings) -> tuple[Profile, ...]:
    """Return the library's profiles, and warn if the settings specify another."""
    migrations.require_current_schema(database)
    with database.read() as uow:
        profiles = uow.collection.profiles
    configured_profile = get_configured_profile(settings, profiles[-1])
    if configured_profile not in profiles:
        logger.warning(
            "The settings specify the profile %s, but this library keeps %s "
            "until you run `videotovecs reindex`.",
            configured_profile.id,
            profiles[0].id,
        )
    return profiles
