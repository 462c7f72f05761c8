"""The rule that says which marker releases which files. It looks at names alone."""

import re

import attrs

from storeconn.errors import ConfigError
from storeconn.trigger.config.folders import Spelling, prefix_of, split_extension

_TEMPLATE = re.compile(r"([^{}/]*)\{(name|stem)\}([^{}/]*)")


@attrs.frozen
class MarkerRule:
    """A marker's name is `before`, then its file's name or stem, then `after`.

    Attributes:
        field: `name`, `stem`, or empty for a folder's marker, whose whole name is `after`.
    """

    before: str
    field: str
    after: str
    spelling: Spelling

    @property
    def is_shared(self) -> bool:
        """Whether one marker can release several files."""
        return self.field != "name"

    def is_marker(self, path: str) -> bool:
        """Whether the file at `path` is a marker."""
        fold = self.spelling.fold
        name = fold(path.rpartition("/")[2])
        if not self.field:
            return name == fold(self.after)
        before = fold(self.before)
        return name.startswith(before) and name[len(before) :].endswith(fold(self.after))

    def markers_of(self, path: str, watched: str) -> list[str]:
        """The paths at which a marker would release the file, nearest first."""
        cut = path.rfind("/") + 1
        folder, name = path[:cut], path[cut:]
        if self.field:
            stems = [name] if self.field == "name" else _stems(name)
            return [f"{folder}{self.before}{stem}{self.after}" for stem in stems]
        folders = [folder]
        # Spark and Hive put one marker above folders such as `day=02`. Any other may be a batch
        # of its own that is still arriving.
        while len(folder) > len(prefix_of(watched)):
            parent, _, last = folder[:-1].rpartition("/")
            if "=" not in last:
                break
            folders.append(folder := prefix_of(parent))
        return [each + self.after for each in folders]

    def releases(self, marker: str, path: str, watched: str) -> bool:
        """Whether a marker at `marker` speaks for the file at `path`."""
        return not self.is_marker(path) and any(
            self.spelling.same(marker, each) for each in self.markers_of(path, watched)
        )

    def prefix_released(self, marker: str) -> str:
        """What the path of every file that the marker releases starts with."""
        cut = marker.rfind("/") + 1
        return marker[:cut] + marker[cut + len(self.before) : len(marker) - len(self.after)]


def marker_rule(
    done_marker: str | None, folder_marker: str | None, spelling: Spelling
) -> MarkerRule | None:
    """The rule that these keywords of `Listener` give, if they give one."""
    if done_marker is not None and folder_marker is not None:
        raise ConfigError("Pass done_marker= or folder_marker=, not both: a file has one marker.")
    if folder_marker is not None:
        if not _is_plain(folder_marker) or not folder_marker.strip("."):
            raise ConfigError(
                f"folder_marker must be a file's name, such as '_SUCCESS', not {folder_marker!r}."
            )
        return MarkerRule("", "", folder_marker, spelling)
    if done_marker is None:
        return None
    if _is_plain(done_marker):
        return MarkerRule("", "name", done_marker, spelling)
    found = _TEMPLATE.fullmatch(done_marker) if isinstance(done_marker, str) else None
    if found is None or not (found[1] or found[3]):
        raise ConfigError(
            "done_marker must be the end of a name, such as '.done', or a name around {stem} or "
            f"{{name}}, such as '{{stem}}.done', not {done_marker!r}."
        )
    return MarkerRule(found[1], found[2], found[3], spelling)


def _is_plain(text: object) -> bool:
    return isinstance(text, str) and re.fullmatch(r"[^{}/*]+", text) is not None


def _stems(name: str) -> list[str]:
    """Senders differ on whether the stem of `a.csv.gz` is `a` or `a.csv`."""
    stem, extension = split_extension(name)
    return [stem, name.rpartition(".")[0]] if extension.count(".") > 1 else [stem]
