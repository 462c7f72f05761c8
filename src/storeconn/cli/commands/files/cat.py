"""`storeconn cat`: print files as they are stored, or parsed as JSON lines."""

import sys
from argparse import Namespace

from storeconn.cli import read_options, wildcards
from storeconn.cli.output import progress, terminal
from storeconn.cli.places import Place, Places
from storeconn.connector import Reader
from storeconn.errors import InvalidPathError

_CHUNK = 1 << 20


def run(options: Namespace) -> None:
    given = vars(options)
    reading = {name: given[name] for name in read_options.FLAGS if given[name] is not None}
    with Places(options.connectors) as places:
        if options.format is None and not reading:
            to_stdout(places, options.places, options.version_id, quiet=True)
            return
        from storeconn.cli.output import json_lines

        named = "auto" if options.format is None else options.format
        reading["version_id"] = options.version_id
        wildcards.fetch_each(
            places,
            options.places,
            lambda place: json_lines.content(place.client, _file(place), named, **reading),
            json_lines.show_all,
        )


def to_stdout(places: Places, texts: list[str], version_id: str | None, *, quiet: bool) -> None:
    """Write the files' stored bytes to standard output."""
    shown = progress.wanted(quiet=quiet) and not sys.stdout.isatty()

    def start(place: Place) -> tuple[str, Reader]:
        return place.name, place.client.open(_file(place), version_id=version_id, prefetch=_CHUNK)

    def finish(opened: tuple[str, Reader]) -> None:
        with opened[1] as file, progress.bar(opened[0], shown=shown) as advance:
            while chunk := file.read1(min(_CHUNK, file.info.size)):
                terminal.write(chunk)
                advance(file.tell(), file.info.size)

    wildcards.fetch_each(places, texts, start, finish)


def _file(place: Place) -> str:
    if place.as_folder:
        raise InvalidPathError(f"{place.text!r} names a folder, where a file is needed.")
    return place.path
