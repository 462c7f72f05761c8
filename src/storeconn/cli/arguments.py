"""The grammar of the command line, and its help. It imports nothing that is slow to load."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from storeconn.cli import read_options
from storeconn.cli.output import terminal

SERVICES = ("files", "blob", "local")
SIGN_INS = ("connection-string", "key", "sas", "client-secret", "default", "managed", "workload")
HANDLER_FORMATS = ("csv", "json", "xml", "yaml", "text", "excel", "fixed", "zip", "file")

_Add = Callable[..., object]
_COMMANDS: dict[str, tuple[str, str, Callable[[_Add], None]]] = {}
_OVERVIEW = """\
A PLACE is a URL (azblob://CONTAINER/path, azfile://SHARE/path, or one from the
portal), a local path, or NAME:path for an entry of connectors.yaml. URLs sign in
with AZURE_STORAGE_CONNECTION_STRING, or else as the Azure CLI does.

examples:
  storeconn demo
  storeconn check azfile://partners
  storeconn cp -r reports archive:2027/
  storeconn watch azfile://partners/incoming --exec ./load.sh --after-process move:done
  storeconn cp --help"""


class _Once(argparse.Action):
    """Stores a flag's value. argparse's own would drop an earlier one without a word."""

    def __call__(self, parser: Any, options: Any, value: Any, flag: str | None = None) -> None:
        if self.nargs == 0:  # One of a pair, such as --header and --no-header.
            value = flag == self.option_strings[0]
        if vars(options).setdefault("given", {}).setdefault(self.dest, value) != value:
            parser.error(f"{flag} is given twice, and takes one value.")
        setattr(options, self.dest, value)


class _Pairs(argparse.Action):
    """Gathers a flag's NAME=VALUE pairs into a mapping."""

    def __call__(self, parser: Any, options: Any, pair: Any, flag: str | None = None) -> None:
        name, equals, value = pair.partition("=")
        pairs = getattr(options, self.dest) or {}
        if not equals:
            parser.error(f"{flag} takes NAME=VALUE.")
        if pairs.setdefault(name, value) != value:
            parser.error(f"{flag} gives {name} twice.")
        setattr(options, self.dest, pairs)


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str, epilog: str) -> None:
        super().__init__(
            prog,
            description=description,
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        self.add_argument(
            "--connectors",
            metavar="FILE",
            action=_Once,
            help="default: $STORECONN_CONNECTORS, or connectors.yaml",
        )
        self.add_argument("--debug", action="store_true", help="show tracebacks and the full log")

    def error(self, message: str) -> NoReturn:
        terminal.tell(f"{self.prog}: {message.rstrip('.')} (see `{self.prog} --help`)")
        raise SystemExit(2)

    def refuse(self, what: str, name: str, known: Sequence[str]) -> NoReturn:
        from storeconn.suggestions import unknown

        self.error(unknown(what, name, known))


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """The options of one command, with its name as `command`. Help and misuse exit from here."""
    listing = "\n".join(f"  {name:9}{summary}" for name, (summary, *_) in _COMMANDS.items())
    about = f"Files in Azure Files, Azure Blob and local folders.\n\ncommands:\n{listing}"
    top = _Parser("storeconn", about, _OVERVIEW)
    top.usage = "storeconn COMMAND [options]"
    top.add_argument("--version", action="store_true", help="show the version and exit")
    top.add_argument("rest", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = top.parse_args(argv)
    if options.version:
        from importlib.metadata import version

        print("storeconn", version("storeconn"))
        raise SystemExit(0)
    if not options.rest:
        top.print_help(sys.stderr)
        raise SystemExit(2)
    options.command, *_ = options.rest
    if options.command not in _COMMANDS:
        top.refuse("command", options.command, list(_COMMANDS))
    return _parse_command(options, list(argv[len(argv) - len(options.rest) + 1 :]))


def _parse_command(options: argparse.Namespace, words: list[str]) -> argparse.Namespace:
    summary, notes, define = _COMMANDS[options.command]
    parser = _Parser(f"storeconn {options.command}", f"{summary[0].upper()}{summary[1:]}.", notes)
    flags = ["--connectors", "--debug"]

    def add(*names: str, **settings: Any) -> None:
        if names[0].startswith("-"):
            settings.setdefault("action", _Once)
        flags.extend(parser.add_argument(*names, **settings).option_strings)

    define(add)
    # Flags may come between places; but that way of parsing drops a `--`.
    parse_known = parser.parse_known_args if "--" in words else parser.parse_known_intermixed_args
    options, strays = parse_known(words, options)
    if strays and strays[0].startswith("-"):
        parser.refuse("option", strays[0].partition("=")[0], flags)
    if strays:
        parser.error("There are too many arguments. Put quotes around one that has spaces.")
    for flag, used, reason in _without_effect(options):
        if used:
            parser.error(f"{flag} has no effect {reason}.")
    if options.connectors is None:
        options.connectors = os.environ.get("STORECONN_CONNECTORS") or "connectors.yaml"
    elif options.command != "init" and not os.path.exists(options.connectors):
        parser.error(f"--connectors: there is no file {options.connectors!r}.")
    return options


def is_task_file(target: str) -> bool:
    """Whether the target of `run` is a task file, and not Python."""
    return target.lower().endswith((".yaml", ".yml", ".json"))


def _without_effect(given: argparse.Namespace) -> Iterator[tuple[str, object, str]]:
    """The flags that the other arguments leave nothing to do: each, whether it is used, and why."""
    if given.command in ("run", "watch"):
        serves = given.status_port is not None
        yield "--status-host", given.status_host is not None and not serves, "without --status-port"
        yield "--status-port", serves and given.once, "with --once"
    if given.command == "cp" and given.skip_existing:
        yield "--skip-unchanged", given.skip_unchanged, "with -n"
        yield "--no-overwrite", not given.overwrite, "with -n"
    if given.command in ("cp", "rm") and given.dry_run:
        yield "--version-id", given.version_id is not None, "with --dry-run"
    match given.command:
        case "cp" | "mv" if "-" in given.places:
            yield "--checksum", given.command == "cp" and given.checksum, "on a stream"
            if given.places[-1] == "-":
                stored = given.content_headers or given.tags or given.tier is not None
                yield "--content-header, --tag or --tier", stored, "on standard output"
            elif given.command == "cp":
                yield "--version-id", given.version_id is not None, "on standard input"
            yield "-r", given.recursive, "on a stream"
            yield "--skip-unchanged", given.command == "cp" and given.skip_unchanged, "on a stream"
            yield "--dry-run", given.dry_run, "on a stream"
            yield "--include", given.include, "on a stream"
            yield "--exclude", given.exclude, "on a stream"
            yield "--preserve-times", given.command == "cp" and given.preserve_times, "on a stream"
            if given.command == "cp" and given.places[-1] == "-":
                yield "-n", given.skip_existing, "on standard output"
                yield "--no-overwrite", not given.overwrite, "on standard output"
        case "check" if given.events is None:
            yield "--wait", given.wait is not None, "without --events"
        case "rm" if not given.recursive:
            yield "--all", given.all, "without -r"
        case "watch":
            actions = given.after_process.lower(), given.after_error.lower()
            if not any(action.startswith("move:") for action in actions):
                yield "--flatten", given.flatten, "without a move: action"
                yield "--no-keep-replaced", not given.keep_replaced, "without a move: action"
                yield "--move-to", given.move_to is not None, "without a move: action"
            if not actions[1].startswith("move:"):
                yield "--reason", given.reason, "without a move: for --after-error"
            yield "--no-exclude", given.no_exclude and given.exclude, "with --exclude"
            if given.exec is None or given.once:
                yield (
                    "--retry-after",
                    given.retry_after is not None,
                    "with --once or without --exec",
                )
            if given.exec is None:
                # A group also moves a file there when it sets it aside.
                needed = actions[1] == "leave" or (given.group and actions[1].startswith("move:"))
                yield "--after-error", not needed, "without --exec"
                yield "--max-attempts", given.max_attempts != 1, "without --exec"
            if given.once:
                yield "--polling-interval", given.polling_interval is not None, "with --once"
        case "run" if is_task_file(given.target):
            yield "--once", given.once, "on a task file, which always runs once"
            yield "--status-port", given.status_port is not None, "on a task file"
        case "run":
            yield "--connectors", given.connectors, "on Python, which names its own file"
        case "emulate" | "demo":
            yield "--connectors", given.connectors, f"on {given.command}"
            if given.command == "emulate" and not given.blob:
                yield "--blob-port", given.blob_port, "without --blob"
            if given.command == "emulate" and given.events is not None:
                yield "--blob-port", given.blob_port, "with --events"


def _command(
    summary: str, *examples: str, notes: str = ""
) -> Callable[[Callable[[_Add], None]], None]:
    def register(define: Callable[[_Add], None]) -> None:
        lines = "".join(f"\n  storeconn {example}" for example in examples)
        text = f"{notes}\n\nexamples:{lines}".lstrip()
        _COMMANDS[define.__name__.lstrip("_")] = (summary, text, define)

    return register


def _switch(add: _Add, *names: str, help: str) -> None:
    add(*names, action="store_true", help=help)


def _off(add: _Add, name: str, *aliases: str, help: str) -> None:
    add(*aliases, f"--no-{name}", dest=name.replace("-", "_"), action="store_false", help=help)


def _version_id(add: _Add, help: str = "that version of a blob") -> None:
    add("--version-id", metavar="ID", help=help)


def _properties(add: _Add) -> None:
    pairs = {"action": _Pairs, "metavar": "NAME=VALUE"}
    add("--content-header", dest="content_headers", help="such as Cache-Control=no-cache", **pairs)
    add("--tag", dest="tags", help="an index tag of a blob; repeat it for each", **pairs)
    add("--tier", help="a blob's: Hot, Cool, Cold or Archive")


def _log_format(add: _Add) -> None:
    add("--log-format", choices=("text", "json"), help="of standard error; default: text")


def _status_port(add: _Add) -> None:
    add("--status-port", type=int, metavar="N", help="serve /livez, /readyz, /metrics and /status")
    add("--status-host", metavar="ADDRESS", help="0.0.0.0 in a container; default: 127.0.0.1")


def _filters(add: _Add) -> None:
    add("--file-name-pattern", "--pattern", metavar="REGEX", help="must match the whole name")
    add("--path-pattern", metavar="REGEX", help="must match the whole path below the folder")
    add("--done-marker", metavar="NAME", help="a.csv waits for a.csv.done: .done; or {stem}.done")
    add("--folder-marker", metavar="NAME", help="one marker for a folder, such as _SUCCESS")


def _globs(add: _Add) -> None:
    repeatable = {"action": "append", "default": [], "metavar": "GLOB"}
    add("--include", **repeatable, help="take only these files, such as '*.csv'; repeatable")
    add("--exclude", **repeatable, help="leave these out, such as 'drafts/'; repeatable")


def _dry_run(add: _Add) -> None:
    _switch(add, "--dry-run", help="only print what would be done")


@_command("list a folder", "ls archive:2027", "ls -lr azfile://partners/incoming", "ls azblob://")
def _ls(add: _Add) -> None:
    add("places", nargs="+", metavar="PLACE")
    _switch(add, "-l", "--long", help="also show size and time")
    _switch(add, "-r", "-R", "--recursive", help="every file below, and no folders")
    _globs(add)
    _switch(add, "--json", help="print JSON lines")


@_command(
    "print a file, as stored or parsed to JSON lines",
    "cat archive:2027/notes.txt",
    "cat archive:2027/jan.csv --format csv --delimiter semicolon",
    "cat export.csv --skip-lines 2 --skip-footer 1",
    "cat bank.csv --no-header --columns date,text,amount",
)
def _cat(add: _Add) -> None:
    add("places", nargs="+", metavar="PLACE")
    _version_id(add)
    add("--format", help="auto, text, json, jsonl, yaml, csv, xml, excel, fixed or zip")
    for name, settings in read_options.FLAGS.items():
        names = [name, *(alias for alias, meant in read_options.ALIASES.items() if meant == name)]
        if settings.get("nargs") == 0:
            names.append(f"no_{name}")
        add(*(f"--{each.replace('_', '-')}" for each in names), **settings)


@_command("print a file's properties as JSON", "head archive:2027/jan.csv")
def _head(add: _Add) -> None:
    add("places", nargs="+", metavar="PLACE")
    _version_id(add)
    _switch(add, "--tags", help="also fetch a blob's index tags")
    _switch(add, "--json", help=argparse.SUPPRESS)


@_command("print the versions of a blob as JSON lines", "versions archive:2027/jan.csv")
def _versions(add: _Add) -> None:
    add("place", metavar="PLACE")


@_command(
    "change a file's content headers, tags or tier",
    "set archive:2027/jan.csv --tier Cool --tag partner=acme",
    "set archive:index.html --content-header Cache-Control=no-cache",
    notes="The tags given replace all others. A content header with no value is removed.",
)
def _set(add: _Add) -> None:
    add("places", nargs="+", metavar="PLACE")
    _properties(add)
    _switch(add, "--clear-tags", help="remove all tags")


@_command(
    "print a URL that grants access to a file or a container",
    "link archive:2027/jan.csv --expires-in 600 --download-name January.csv",
    "link azblob://uploads --permissions cw",
)
def _link(add: _Add) -> None:
    add("place", metavar="PLACE")
    add("--permissions", default="r", help="of r, c, w and d, and l for a container; default: r")
    add("--expires-in", type=float, default=3600, metavar="SECONDS", help="default: 3600")
    add("--ip", help="the IPv4 address, range or network that alone may use it")
    add("--download-name", metavar="NAME", help="what a browser saves the file as")
    _version_id(add)


_TARGETS = """\
A file goes inside a TARGET that ends in / or is a folder. With -r, a folder becomes
TARGET, and goes inside it only if TARGET ends in /. SOURCE/ means the folder's contents."""


def _transfer(add: _Add) -> None:
    add("places", nargs="+", metavar="PLACE", help="one or more SOURCEs, then the TARGET")
    _switch(add, "-r", "-R", "--recursive", help="take folders too")
    _globs(add)
    _dry_run(add)
    _properties(add)
    _switch(add, "-q", "--quiet", help="print only errors")


@_command(
    "copy between any two places",
    "cp jan.csv archive:2027/",
    "cp -r --skip-unchanged azfile://partners/done archive:done",
    "cp - archive:dump.sql < dump.sql",
    notes=_TARGETS + "\nA place of - is standard input or output.",
)
def _cp(add: _Add) -> None:
    _transfer(add)
    _switch(add, "--skip-unchanged", help="leave alone a target that already has the content")
    _switch(add, "--checksum", help="check the source's MD5, and store one with the copy")
    _version_id(add, "the source's version; onto its own path, this restores it")
    _switch(add, "-n", "--skip-existing", "--no-clobber", help="leave alone any file that exists")
    _off(add, "overwrite", help="fail instead of replacing a file")
    _switch(add, "--preserve-times", help="keep last-write times, on a share or a disk")


@_command(
    "make one folder a mirror of another",
    "sync azfile://partners/done azblob://archive/done --delete",
    "sync reports archive:reports --include '*.csv' --exclude drafts/ --dry-run",
    notes="""\
The contents of SOURCE go in TARGET. An edit at either end is found, whatever its size and
time. Deletes come last, only if all else worked, and spare what a filter leaves out.""",
)
def _sync(add: _Add) -> None:
    add("source", metavar="SOURCE")
    add("target", metavar="TARGET")
    _switch(add, "--delete", help="also delete what SOURCE lacks")
    _globs(add)
    _dry_run(add)
    _switch(add, "--checksum", help="check each copied file's MD5, and store one with the copy")
    _switch(add, "--json", help="print the report as JSON")
    _switch(add, "-q", "--quiet", help="print only errors")


@_command(
    "move between any two places",
    "mv archive:jan.csv archive:2027/",
    "mv -r outbox/ azfile://partners/incoming",
    notes=_TARGETS,
)
def _mv(add: _Add) -> None:
    _transfer(add)
    _switch(add, "-f", "--overwrite", help="replace files at the target")


@_command("delete files or folders", "rm archive:old.csv", "rm -r --yes archive:2019")
def _rm(add: _Add) -> None:
    add("places", nargs="+", metavar="PLACE")
    _switch(add, "-r", "-R", "--recursive", help="delete folders too, after asking")
    _switch(add, "-y", "--yes", help="do not ask; needed where there is no terminal")
    _switch(add, "-f", "--missing-ok", help="a place that does not exist is no error")
    _switch(add, "--snapshots", help="delete a blob's snapshots with it")
    _version_id(add, "delete just that previous version of a blob")
    _switch(add, "--all", help="allow emptying a whole container, share or connector")
    _globs(add)
    _dry_run(add)


@_command("make folders, or a container", "mkdir azfile://partners/incoming/acme")
def _mkdir(add: _Add) -> None:
    add("places", nargs="+", metavar="PLACE")
    _switch(add, "-p", "--parents", help="make parents too, as is always done")


@_command("add up the size of folders", "du archive:2027", "du 'archive:*' --include '*.csv'")
def _du(add: _Add) -> None:
    add("places", nargs="+", metavar="PLACE")
    _globs(add)
    _switch(add, "--json", help="print JSON lines")


@_command("test a connection, step by step", "check archive:", "check --deep azfile://partners")
def _check(add: _Add) -> None:
    add("place", metavar="PLACE")
    _switch(add, "--deep", help="also try each behaviour that storeconn relies on")
    _switch(add, "--create", help="first create the container, share or folder")
    add("--events", metavar="QUEUE", help="also write a probe, and wait for its event there")
    add("--wait", type=float, metavar="S", help="how long to wait for it; default: 30")
    _switch(add, "--json", help="print the steps as JSON lines")


@_command(
    "print files as they arrive, or run a command on each",
    "watch azfile://partners/incoming --polling-interval 10",
    "watch partners:incoming --once --exec 'gzip > \"$STORECONN_NAME.gz\"' \\\n"
    "      --after-process move:processed --after-error move:failed",
    notes="""\
The command gets the content on standard input, and STORECONN_PATH, STORECONN_NAME and
STORECONN_SIZE. Status 0 picks --after-process, 75 leaves the file for the next poll, and
others pick --after-error. An ACTION is move:FOLDER, delete, remember or leave. FOLDER is
relative to the container, the connector, or the local folder being watched, and may be
dated, as in 'move:processed/{date:%Y/%m/%d}'.""",
)
def _watch(add: _Add) -> None:
    add("place", metavar="PLACE")
    add("--exec", metavar="COMMAND", help="a shell line to run for each file")
    _switch(add, "--once", help="poll once; the status is 1 if any file failed")
    add("--after-process", metavar="ACTION", default="leave", help="default: leave")
    add("--after-error", metavar="ACTION", default="leave", help="default: leave")
    _switch(add, "--flatten", help="move files without their subfolders")
    _off(add, "keep-replaced", help="drop a file whose name a moved one takes")
    add("--move-to", metavar="PLACE", help="the place in which a move's FOLDER lies")
    _switch(add, "--reason", "--reasons", help="write NAME.error.txt beside a failed file")
    add("--on-outcome", metavar="COMMAND", help="a shell line to run before each file's action")
    add("--retry-after", type=float, metavar="S", help="how long status 75 leaves a file")
    add("--max-attempts", type=int, metavar="N", default=1, help="tries before --after-error")
    add("--events", metavar="QUEUE", help="find new blobs by the events in this queue")
    usual = "seconds; default: 60, or 6 hours with --events"
    add("--polling-interval", "--interval", type=float, metavar="S", help=usual)
    _off(add, "recursive", help="ignore subfolders")
    _filters(add)
    add("--exclude", action="append", metavar="GLOB", help="repeatable; default: temporary files")
    _switch(add, "--no-exclude", help="deliver temporary files too")
    add("--since", metavar="TIME", help="leave older files; 2027-01-31T12:00, by default in UTC")
    _switch(add, "--remove-empty-folders", help="once they have been empty for an hour")
    add("--min-file-age", type=float, metavar="S", help="leave younger files")
    add("--settle", type=float, metavar="S", help="how long a file must not change; default: 2")
    add("--concurrency", type=int, metavar="N", help="commands at once; default: 1")
    add("--max-files-per-poll", type=int, metavar="N")
    _switch(add, "--allow-sparse", help="deliver files that have unwritten ranges")
    add("--group", metavar="NAME", help="share the files with other watchers of this name")
    add("--state", metavar="PLACE", help="keep the group's records here")
    add("--claim-timeout", type=float, metavar="S", help="silence before a takeover; default: 60")
    add("--expect", action="append", metavar="REGEX=S", help="warn if no such path comes for S s")
    _status_port(add)
    _log_format(add)


@_command(
    "put failed files back, to be delivered again",
    "replay partners:failed partners:incoming",
    "replay 'partners:failed/{date:%Y/%m/%d}' partners:incoming --path-pattern 'acme/.*'",
    notes="""\
Files keep their folders below FAILED. Their markers follow them, and their reasons are
removed. Nothing is overwritten. Give the listener's marker, and missing ones are written.""",
)
def _replay(add: _Add) -> None:
    add("failed", metavar="FAILED", help="the folder that the listener moved them to")
    add("watched", metavar="WATCHED", help="the folder that it watches")
    _filters(add)
    _switch(add, "-n", "--dry-run", help="only print where the files would go")


@_command(
    "run a task file, or Python listeners",
    "run monthly.yaml --connectors prod.yaml",
    "run listener.py",
    "run orders.app:listener --once",
)
def _run(add: _Add) -> None:
    add("target", metavar="TARGET", help="TASK.yaml, FILE.py[:NAME] or MODULE[:NAME]")
    _switch(add, "--once", help="poll each listener once; the status is 1 if any file failed")
    _status_port(add)
    _log_format(add)


@_command(
    "write a connector and a listener script",
    "init",
    "init --yes --service blob --container orders --sign-in default --account acme",
    notes="On a terminal, it asks for whatever no flag gives. It overwrites nothing.",
)
def _init(add: _Add) -> None:
    add("--service", help=f"{', '.join(SERVICES)}; default: files")
    add("--container", "--share", metavar="NAME", help="the container, share or local folder")
    add(
        "--path",
        "--folder",
        "--watch",
        metavar="FOLDER",
        help="the folder to watch; default: incoming",
    )
    add("--sign-in", "--auth", metavar="WAY", help=f"{', '.join(SIGN_INS)}; default: the first")
    add(
        "--account",
        "--account-name",
        metavar="NAME",
        help="the storage account, unless by connection string",
    )
    add("--format", help=f"{', '.join(HANDLER_FORMATS)}; default: csv")
    add("--widths", metavar="A=10,B=4", help="the columns, with --format fixed")
    add("--after-process", metavar="ACTION", help="default: move:processed/{date:%%Y/%%m/%%d}")
    add("--after-error", metavar="ACTION", help="default: move:failed, with reasons")
    add("--events", metavar="QUEUE", help="find new blobs by events, and print their set-up")
    add("--name", help="of the connector; default: store")
    add("--script", metavar="FILE", default="listener.py", help="default: listener.py")
    _switch(add, "-y", "--yes", help="take the defaults instead of asking")


@_command(
    "serve an Azure Files emulator on this machine",
    "emulate --create partners",
    "emulate --blob --port 10004 --blob-port 10000",
    "emulate --events arrivals --create partners",
    notes="It prints the connection string, and serves until Ctrl-C.",
)
def _emulate(add: _Add) -> None:
    _switch(add, "--blob", help="also serve Blob, with Azurite; needs Node")
    add("--events", metavar="QUEUE", help="also serve Blob, and put its events in this queue")
    add("--port", type=int, default=0, metavar="N", help="default: a free one")
    add("--blob-port", type=int, default=0, metavar="N", help="default: a free one")
    add("--create", action="append", default=[], metavar="NAME", help="a share to start with")
    add("--latency", type=float, default=0, metavar="S", help="seconds added to Files requests")


@_command("see a listener at work; needs no account", "demo")
def _demo(add: _Add) -> None:
    """It takes no options."""
