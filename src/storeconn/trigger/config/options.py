"""A listener's settings, checked once."""

import re
from datetime import datetime
from typing import Any, Literal

import attrs

from storeconn.errors import ConfigError
from storeconn.trigger.config import validation
from storeconn.trigger.config.folders import Spelling, folder_path, prefix_of
from storeconn.trigger.config.markers import MarkerRule, marker_rule
from storeconn.trigger.config.validation import check_count, check_flag, check_seconds

Service = Literal["blob", "files", "local"]

POLLING_INTERVAL = 60
BACKFILL_INTERVAL = 6 * 3600


def _count(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
    check_count(field.name, value)


def _seconds(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
    check_seconds(field.name, value, positive=field.name in ("polling_interval", "claim_timeout"))


def _moment(_: object, __: object, value: Any) -> None:
    if not isinstance(value, datetime) or value.utcoffset() is None:
        raise ConfigError(
            "since must be a datetime with a time zone, such as "
            f"datetime(2027, 1, 1, tzinfo=UTC), not {value!r}."
        )


def _group(_: object, __: object, value: str) -> None:
    if not isinstance(value, str) or not re.fullmatch(r"\w([\w .-]{0,98}[\w-])?", value):
        raise ConfigError(
            f"group={value!r} cannot name a folder. Use up to 100 letters, digits and hyphens."
        )


_optional = attrs.validators.optional


@attrs.frozen(kw_only=True)
class Options:
    """The keywords of `Listener`, which describes them and holds their defaults.

    `service` and `spelling` describe the store in which the folder lies.
    """

    folder: str = attrs.field(converter=folder_path)
    service: Service
    spelling: Spelling
    polling_interval: float = attrs.field(validator=_seconds)
    recursive: bool = attrs.field(validator=check_flag)
    file_name_pattern: re.Pattern[str] | None = attrs.field(converter=validation.name_pattern)
    path_pattern: re.Pattern[str] | None = attrs.field(converter=validation.path_pattern)
    exclude: tuple[str, ...] | None = attrs.field(converter=validation.globs)
    since: datetime | None = attrs.field(validator=_optional(_moment))
    min_file_age: float = attrs.field(validator=_seconds)
    settle: float = attrs.field(validator=_seconds)
    lax: bool = attrs.field(validator=check_flag)
    concurrency: int = attrs.field(validator=_count)
    max_files_per_poll: int | None = attrs.field(validator=_optional(_count))
    done_marker: str | None
    folder_marker: str | None
    remove_empty_folders: bool = attrs.field(validator=check_flag)
    allow_sparse: bool = attrs.field(validator=check_flag)
    group: str | None = attrs.field(validator=_optional(_group))
    claim_timeout: float = attrs.field(validator=_seconds)
    events: str | None = attrs.field(repr=False)
    markers: MarkerRule | None = attrs.field(init=False)

    @markers.default
    def _markers(self) -> MarkerRule | None:
        return marker_rule(self.done_marker, self.folder_marker, self.spelling)

    def __attrs_post_init__(self) -> None:
        self.check_path_pattern(self.path_pattern)
        if self.remove_empty_folders and not self.recursive:
            raise ConfigError(
                "remove_empty_folders=True needs the folders below, which recursive=False leaves."
            )

    def check_path_pattern(self, pattern: re.Pattern[str] | None) -> None:
        """Refuse a pattern for folders that are not watched."""
        if pattern is not None and not self.recursive and validation.needs_slash(pattern):
            raise ConfigError(
                f"path_pattern={pattern.pattern!r} names folders, which recursive=False leaves."
            )

    def is_marker(self, path: str) -> bool:
        """Whether the file at `path` is a marker."""
        return self.markers is not None and self.markers.is_marker(path)

    def below(self, path: str) -> str:
        """The part of a path that follows the watched folder."""
        return path[len(prefix_of(self.folder)) :]
