"""`storeconn du`: add up the files in each place."""

from argparse import Namespace
from itertools import chain

from storeconn.cli import wildcards
from storeconn.cli.output import json_lines, terminal
from storeconn.cli.places import Places
from storeconn.patterns import Filter


def run(options: Namespace) -> None:
    chosen = Filter(options.include, options.exclude)
    with Places(options.connectors) as places:
        found = (wildcards.expand(places, text, recursive=True)[0] for text in options.places)
        for place in chain.from_iterable(found):
            files = size = 0
            for _, info in place.files(chosen):
                files, size = files + 1, size + info.size
            if options.json:
                json_lines.show([{"name": place.text, "files": files, "bytes": size}])
            else:
                terminal.show([f"{size:13}  {place.text}: {terminal.files_text(files, size)}"])
