"""Preparing a re-index that needs no second detector."""

from videotovecs.services.bootstrap import create_vector_indexes


def set_outdated_profile(service):
    """Give the library the profile of a release with a smaller DETR input."""
    service.execute_sql(
        "UPDATE collections SET profile = jsonb_set(profile, '{detector_size}', '256')"
    )
    with service.context.write(exclusive=True) as uow:
        create_vector_indexes(uow)
