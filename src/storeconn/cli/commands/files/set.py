"""`storeconn set`: change content headers, tags and the tier."""

from argparse import Namespace
from functools import partial

from storeconn.cli import jobs
from storeconn.cli.places import Place, Places
from storeconn.errors import ConfigError


def run(options: Namespace) -> int:
    if options.tags and options.clear_tags:
        raise ConfigError("--tag replaces all tags, so leave out --clear-tags.")
    tags = {} if options.clear_tags else options.tags
    if (options.content_headers, tags, options.tier) == (None, None, None):
        raise ConfigError("Give --content-header, --tag, --clear-tags or --tier.")
    if options.content_headers and (options.tier or "").lower() == "archive":
        raise ConfigError("An archived blob takes no content headers. Set those first.")

    def change(place: Place) -> list[str]:
        # What only Blob has comes first, so that a share is refused before it changes.
        if tags is not None:
            place.client.set_tags(place.path, tags)
        if options.tier is not None:
            place.client.set_tier(place.path, options.tier)
        if options.content_headers:
            place.client.set_content_headers(place.path, options.content_headers)
        return []

    with Places(options.connectors) as places:
        found = [places.existing(text) for text in options.places]
        return jobs.run(((partial(change, place), False) for place in found), options)
