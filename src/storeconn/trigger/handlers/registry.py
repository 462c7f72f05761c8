"""The handlers that a listener has, checked as they are registered."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

import attrs

from storeconn.connector import AsyncClient
from storeconn.errors import ConfigError
from storeconn.trigger.actions import (
    REMEMBER,
    Action,
    Move,
    folder_on,
    seen_from,
    target_client,
    undated,
)
from storeconn.trigger.config.options import Options
from storeconn.trigger.config.validation import check_count, name_pattern, path_pattern
from storeconn.trigger.handlers.bindings import Binding, Kind, choose_binding
from storeconn.trigger.handlers.signatures import Signature, read_signature


@attrs.frozen
class Handler:
    """A function that takes a file's content, and what follows it.

    Attributes:
        for_json_lines: The same handler as it takes a file of JSON Lines, if it can.
    """

    kind: Kind
    signature: Signature
    binding: Binding
    pattern: re.Pattern[str] | None = None
    after_process: Action | None = None
    after_error: Action | None = None
    max_attempts: int = 1
    path_pattern: re.Pattern[str] | None = None
    for_json_lines: "Handler | None" = None


@attrs.frozen
class ErrorHandler:
    """The `on_error` function, and what follows it when content did not bind."""

    signature: Signature
    after_process: Action | None = None
    after_error: Action | None = None


@attrs.frozen
class Registry:
    """Every handler of one listener, in order of registration.

    Attributes:
        source: The listener's client, against which moves are checked.
    """

    options: Options
    source: AsyncClient
    handlers: tuple[Handler, ...] = ()
    on_error: ErrorHandler | None = None
    on_outcome: Signature | None = None

    def with_handler(
        self, kind: Kind, function: Callable[..., object], keywords: Mapping[str, Any]
    ) -> "Registry":
        """Add a content handler, given its decorator's keywords."""
        read_options = dict(keywords)
        pattern = name_pattern(read_options.pop("file_name_pattern", None))
        paths = path_pattern(read_options.pop("path_pattern", None))
        self.options.check_path_pattern(paths)
        after_process = self._checked(read_options.pop("after_process", None))
        after_error = self._checked(read_options.pop("after_error", None))
        max_attempts = read_options.pop("max_attempts", 1)
        check_count("max_attempts", max_attempts)
        signature = read_signature(function)
        binding = choose_binding(kind, signature, read_options, lax=self.options.lax)
        for other in self.handlers:
            if (other.kind, other.pattern, other.path_pattern) == (kind, pattern, paths):
                raise ConfigError(
                    f"{signature.name} would never get a file, because {other.signature.name} "
                    f"already takes them. Give each on_{kind} handler its own file_name_pattern "
                    "or path_pattern."
                )
        added = Handler(
            kind, signature, binding, pattern, after_process, after_error, max_attempts, paths
        )
        if kind == "json" and (lines := binding.for_json_lines(signature.name)):
            added = attrs.evolve(added, for_json_lines=attrs.evolve(added, binding=lines))
        return attrs.evolve(self, handlers=(*self.handlers, added))

    def with_error_handler(
        self, function: Callable[..., object], after_process: object, after_error: object
    ) -> "Registry":
        """Add the `on_error` handler."""
        signature = read_signature(function, takes="the error")
        if self.on_error is not None:
            raise ConfigError(
                f"A listener has one on_error handler, and {self.on_error.signature.name} is it. "
                f"Call {signature.name} from there."
            )
        added = ErrorHandler(signature, self._checked(after_process), self._checked(after_error))
        return attrs.evolve(self, on_error=added)

    def with_outcome_handler(self, function: Callable[..., object]) -> "Registry":
        """Add the `on_outcome` handler."""
        signature = read_signature(function, takes="an Outcome")
        if self.on_outcome is not None:
            raise ConfigError(
                f"A listener has one on_outcome handler, and {self.on_outcome.name} is it. "
                f"Call {signature.name} from there."
            )
        return attrs.evolve(self, on_outcome=signature)

    def actions(self) -> set[Action]:
        """Every action that some handler names."""
        return {
            action
            for handler in (*self.handlers, self.on_error)
            if handler is not None
            for action in (handler.after_process, handler.after_error)
            if action is not None
        }

    def bypassed(self) -> list[str]:
        """The handlers whose `after_error` a malformed file misses, to stay where it is."""
        if self.on_error is None or self.on_error.after_process or not self.on_error.after_error:
            return []
        return [
            handler.signature.name
            for handler in self.handlers
            if handler.after_error is not None and handler.binding.format != "file"
        ]

    def _checked(self, action: object) -> Action | None:
        if action is None:
            return None
        if not isinstance(action, Action):
            raise ConfigError(
                f"{action!r} is not an action. Use Move('folder'), DELETE, REMEMBER or None."
            )
        if action is REMEMBER and self.options.group is None:
            raise ConfigError(
                "REMEMBER keeps its receipts under a group's name. Pass group= to the Listener."
            )
        if isinstance(action, Move):
            self._check_move(action)
        return action

    def _check_move(self, move: Move) -> None:
        fixed, dated = undated(move)
        folder = folder_on(move, datetime.now(UTC))
        if dated and (error := target_client(move, self.source).path_error(f"{folder}/a")):
            raise ConfigError(f"Move({move.to!r}) gives folders that cannot be made. {error}")
        here = seen_from(self.source, move, fixed)
        if here is None or not self.options.spelling.same(here, self.options.folder):
            return
        if dated:
            raise ConfigError(
                f"Move({move.to!r}) makes its folders among the waiting files. Put them in one "
                "with a fixed name, as in 'processed/{date:%Y/%m/%d}'."
            )
        raise ConfigError(
            f"Move({move.to!r}) names the watched folder, so files would be delivered for "
            "ever. Name another folder; one inside the watched folder is fine."
        )
