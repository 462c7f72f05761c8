"""`storeconn init`: fill in a short form, and write a connector and a listener script."""

import os
import re
import shlex
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import attrs

from storeconn.cli import arguments, read_options
from storeconn.cli.actions import parse_action
from storeconn.cli.commands.init import azure_commands, templates
from storeconn.cli.output import terminal
from storeconn.connector import connect
from storeconn.errors import ConfigError, Error
from storeconn.settings_file import VERSION, VERSION_KEY, parse_settings
from storeconn.suggestions import unknown
from storeconn.trigger import Action, Listener
from storeconn.trigger.config.folders import folder_path

T = TypeVar("T")

_DATED_ARCHIVE = "move:processed/{date:%Y/%m/%d}"


def run(options: Namespace) -> None:
    script, connectors = Path(options.script), Path(options.connectors)
    if os.path.lexists(script):
        raise ConfigError(f"{script} already exists. Choose another name with --script.")
    answers = _fill_in(_Form(options))
    if answers.type == "local":
        # In the file, a relative path starts at the file's folder, not at ours.
        folder = Path(answers.container).expanduser()
        if not folder.is_absolute():
            answers = attrs.evolve(answers, container=_way(connectors, folder))
    addition = _addition(connectors, answers)
    source = templates.script(answers, _way(script, connectors))
    # Both are open before either is written, so that a failure leaves no half of the pair.
    with open(script, "x", encoding="utf-8") as script_file:
        try:
            with open(connectors, "ab") as connectors_file:
                connectors_file.write(addition)
        except OSError:
            script_file.close()
            script.unlink()
            raise
        script_file.write(source)
    file_flag = f" --connectors {shlex.quote(str(connectors))}" * (
        options.connectors != "connectors.yaml"
    )
    set_up = azure_commands.for_events(answers) if answers.events else []
    checked = f"{answers.name}:"
    if answers.events:
        checked = f"{shlex.quote(checked + answers.path)} --events {answers.events}"
    terminal.show(
        [
            f"Wrote {script}, and the entry {answers.name!r} in {connectors}. Next:",
            *(f"  {line}" for line in set_up),
            *(f"  export {variable}=..." for variable in answers.secrets.values()),
            f"  storeconn check {checked}{file_flag}",
            f"  storeconn run {shlex.quote(str(script))}",
        ]
    )


def _way(start: Path, end: Path) -> str:
    """The path from the folder of the file `start` to `end`."""
    if end.is_absolute():
        return str(end)
    return Path(os.path.relpath(end.resolve(), start.absolute().parent.resolve())).as_posix()


def _addition(connectors: Path, answers: templates.Answers) -> bytes:
    """What to append to the connectors file, so that all it holds now stays as it is."""
    old = connectors.read_bytes() if connectors.exists() else b""
    before = parse_settings(old, str(connectors))
    if answers.name in map(str, before):
        raise ConfigError(f"{connectors} already has {answers.name!r}. Choose another --name.")
    entry = templates.entry(answers)
    start = b"\n" * (1 if old.endswith(b"\n") else 2) if old else b""
    addition = (start or f"{VERSION_KEY}: {VERSION}\n\n".encode()) + entry
    try:
        if parse_settings(old + addition, "") == before | parse_settings(entry, ""):
            return addition
    except ConfigError:
        pass
    raise ConfigError(f"The layout of {connectors} takes no appended entry. Use --connectors.")


class _Form:
    """Takes each answer from its flag; else from a prompt, on a terminal; else its default."""

    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._prompts = sys.stdin.isatty() and not options.yes

    def answer(self, key: str, question: str, default: str | None, check: Callable[[str], T]) -> T:
        flag, given = "--" + key.replace("_", "-"), getattr(self._options, key)
        while given is None and self._prompts:
            typed = terminal.ask(f"{question}{f' [{default}]' if default else ''}: ") or default
            try:
                if typed is not None:
                    return check(typed)
            except Error as error:
                terminal.tell(f"  {error}")
        if (given := default if given is None else given) is None:
            raise ConfigError(f"{flag} is needed: {question.lower()}.")
        try:
            return check(given)
        except Error as error:
            raise ConfigError(f"{flag}: {error}") from None

    def optional(self, key: str, check: Callable[[str], T]) -> T | None:
        """An answer that only its flag gives."""
        return None if getattr(self._options, key) is None else self.answer(key, "", None, check)

    def refuse(self, key: str, reason: str) -> None:
        if getattr(self._options, key) is not None:
            raise ConfigError(f"--{key.replace('_', '-')} has no effect {reason}.")

    def choice(self, key: str, question: str, choices: tuple[str, ...]) -> str:
        def check(text: str) -> str:
            if (word := _plain(text)) not in choices:
                raise ConfigError(unknown("choice", text, choices))
            return word

        return self.answer(key, f"{question} ({', '.join(choices)})", choices[0], check)


def _plain(choice: str) -> str:
    """Also take a choice as connectors.yaml spells it: `azure-blob`, `account_key`, `sas_token`."""
    return re.sub("^(azure|account)-|-(token|identity)$", "", choice.lower().replace("_", "-"))


def _fill_in(form: _Form) -> templates.Answers:
    service = form.choice("service", "Service", arguments.SERVICES)
    sign_in = account = ""
    if service == "local":
        container = form.answer("container", "The local folder", None, _matching(".+", "a path"))
    else:
        noun = "share" if service == "files" else "container"
        container = form.answer("container", f"The {noun}'s name", None, _container)
    path = form.answer("path", "Folder to watch", "incoming", folder_path)
    if service != "local":
        sign_in = form.choice("sign_in", "Sign in by", arguments.SIGN_INS)
    if sign_in not in ("", "connection-string"):
        check = _matching("[a-z0-9]{3,24}", "3 to 24 lower-case letters and digits")
        account = form.answer("account", "The storage account's name", None, check)
    if not sign_in:
        form.refuse("sign_in", "on a local folder")
    if not account:
        form.refuse("account", "with a connection string" if sign_in else "on a local folder")
    if service != "blob":
        form.refuse("events", "without --service blob: nothing else raises events")
    events = form.optional("events", _container)
    handler = form.choice("format", "Format", arguments.HANDLER_FORMATS)
    widths = None
    if handler == "fixed":
        widths = form.answer("widths", "The columns, such as id=10,quantity=4", None, _widths)
    else:
        form.refuse("widths", "without --format fixed")

    def action(text: str) -> Action | None:
        # A listener that is never started refuses now what the script's would refuse later.
        chosen = parse_action(text)
        Listener(connect("."), path, group="any").on_file(
            lambda content: None, after_process=chosen
        )
        return chosen

    verbs = "move:FOLDER, delete, remember, leave"
    success = form.answer("after_process", f"On success ({verbs})", _DATED_ARCHIVE, action)
    failure = form.answer("after_error", f"On error ({verbs})", "move:failed", action)
    check = _matching(r"\w[\w.-]{0,60}\w", "two or more letters, digits and hyphens")
    name = form.answer("name", "A name for the connector", "store", check)
    kind = service if service == "local" else f"azure-{service}"
    return templates.Answers(
        name, kind, container, path, sign_in, account, handler, success, failure, widths, events
    )


def _widths(text: str) -> dict[str, int]:
    try:
        return read_options.widths(text)
    except ArgumentTypeError as error:
        raise ConfigError(f"{str(error).capitalize()}.") from None


def _matching(pattern: str, wanted: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.DOTALL):
            raise ConfigError(f"Give {wanted}.")
        return text

    return check


_container = _matching(
    "(?!.*--)[a-z0-9][a-z0-9-]{1,61}[a-z0-9]", "3 to 63 lower-case letters, digits and hyphens"
)
