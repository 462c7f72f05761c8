"""`storeconn head`: print properties, without fetching content."""

from argparse import Namespace

from storeconn.cli import wildcards
from storeconn.cli.output import json_lines
from storeconn.cli.places import Place, Places


def run(options: Namespace) -> None:
    def describe(place: Place) -> list[object]:
        info = place.client.head(place.path, version_id=options.version_id)
        record = json_lines.properties(info, place.shown(info.path))
        if options.tags:
            record["tags"] = place.client.tags(place.path, version_id=options.version_id)
        return [record]

    with Places(options.connectors) as places:
        wildcards.fetch_each(places, options.places, describe, json_lines.show)
