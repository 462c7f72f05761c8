"""`storeconn ls`: list a folder, a page at a time."""

from argparse import Namespace
from operator import attrgetter

from storeconn.cli import wildcards
from storeconn.cli.output import terminal
from storeconn.cli.places import Place, Places
from storeconn.errors import ConfigError
from storeconn.info import FileInfo
from storeconn.patterns import Filter


def run(options: Namespace) -> None:
    chosen = Filter(options.include, options.exclude)
    with Places(options.connectors) as places:
        for text in options.places:
            place = places.find(text)
            if not wildcards.is_pattern(place):
                _list(place, chosen, options)
            elif options.recursive:
                for match in wildcards.expand(places, text, recursive=True)[0]:
                    _list(match, chosen, options)
            else:
                found = wildcards.matches(place, folders=True)
                kept = [info for info in found if _is_chosen(chosen, info, info.name)]
                _show([(wildcards.at(place, i).shown(i.path), i) for i in kept], options)


def _list(place: Place, chosen: Filter, options: Namespace) -> None:
    cut = len(place.prefix)
    is_account = place.client.container == "*"
    if is_account and (options.recursive or place.path):
        raise ConfigError("An account takes no path and no -r. Name a container in it.")
    pages = place.pages(recursive=options.recursive)
    for page in [place.client.list_containers()] if is_account else pages:
        page.sort(key=attrgetter("path"))
        kept = (
            [i for i in page if _is_chosen(chosen, i, i.path[cut:] or i.name)] if chosen else page
        )
        _show([(place.shown(info.path), info) for info in kept], options)


def _is_chosen(chosen: Filter, info: FileInfo, below: str) -> bool:
    return chosen.keeps_folder(below) if info.is_dir else chosen.keeps(below)


def _show(entries: list[tuple[str, FileInfo]], options: Namespace) -> None:
    if options.json:
        from storeconn.cli.output import json_lines

        json_lines.show([json_lines.entry(info, name) for name, info in entries])
    else:
        terminal.show([_line(name, info, long=options.long) for name, info in entries])


def _line(shown: str, info: FileInfo, *, long: bool) -> str:
    name = shown + "/" * info.is_dir
    if not long:
        return name
    if info.is_dir:
        return f"{'-':>13}  {'-':20}  {name}"
    return f"{info.size:13}  {info.last_modified.isoformat()[:19]}Z  {name}"
