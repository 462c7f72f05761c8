"""`storeconn run`: the steps of a task file, or the listeners of a Python module."""

import contextlib
import logging
from argparse import Namespace
from collections.abc import Iterator

from storeconn.cli.arguments import is_task_file
from storeconn.cli.commands.run import task_file
from storeconn.cli.output import errors, json_lines
from storeconn.cli.places import Places
from storeconn.errors import ConfigError


def run(options: Namespace) -> int:
    if not is_task_file(options.target):
        return _listen(options)
    with Places(options.connectors) as places:
        for step in task_file.load(options.target, places.named):
            with task_file.within(step.label):
                _perform(step)
    return 0


def _perform(step: task_file.Step) -> None:
    client, arguments = step.client, step.arguments
    match step.method:
        case "list":
            for page in client.list_pages(**arguments):
                json_lines.show([json_lines.entry(info) for info in page])
        case "read":
            json_lines.show_all(json_lines.content(client, **arguments))
        case "head":
            json_lines.show([json_lines.properties(client.head(**arguments))])
        case "download" | "tags":
            json_lines.show([getattr(client, step.method)(**arguments)])
        case "versions":
            json_lines.show([json_lines.version(info) for info in client.versions(**arguments)])
        case "set_content_headers" | "set_tags" | "set_tier":
            getattr(client, step.method)(**arguments)
            json_lines.show([{"changed": arguments["path"]}])
        case "delete":
            client.delete(**arguments)
            json_lines.show([{"deleted": arguments["path"]}])
        case "copy":
            done = client.copy(**arguments)
            counts = {"files": done.files, "bytes": done.bytes, "skipped": done.skipped}
            json_lines.show([{"status": done.status, "copyId": done.copy_id, **counts}])
        case "sync":
            json_lines.show([json_lines.sync_report(client.sync(**arguments))])
        case _:
            json_lines.show([json_lines.entry(getattr(client, step.method)(**arguments))])


def _listen(options: Namespace) -> int:
    from storeconn import trigger
    from storeconn.cli import status_port
    from storeconn.cli.commands.run.listeners import listeners_in

    errors.log_each_file()
    listeners = listeners_in(options.target)
    if options.once:
        with _missing_folders() as missing:
            reports = [listener.poll() for listener in listeners]
        return int(bool(missing) or any(report.failed for report in reports))
    # A script that calls run() at its top level has run, and been stopped, while being imported.
    if not any(each.stats.polls or each.stats.failed_polls for each in listeners):
        logging.getLogger("storeconn").info("Running %s.", ", ".join(map(repr, listeners)))
        status_port.serve(listeners, options)
        trigger.run(*listeners)
    elif options.status_port is not None:
        raise ConfigError(
            f"--status-port had no effect: {options.target} polled while it was being imported. "
            'Put its call of run() under `if __name__ == "__main__":`.'
        )
    return 0


@contextlib.contextmanager
def _missing_folders() -> Iterator[list[str]]:
    """A poll only logs that its folder is missing, since a sender may make it later."""
    missing: list[str] = []

    def note(record: logging.LogRecord) -> bool:
        if hasattr(record, "missing_folder"):
            missing.append(record.missing_folder)
        return True

    logger = logging.getLogger("storeconn.trigger")
    logger.addFilter(note)
    try:
        yield missing
    finally:
        logger.removeFilter(note)
