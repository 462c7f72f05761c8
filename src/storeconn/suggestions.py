"""Word the message for a misspelt name."""

import difflib
import re
from collections.abc import Iterable


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Say that there is no such `what`, and give the nearest spelling or else all of them."""
    choices = sorted(known)
    # What does not look like a name may be a secret in the wrong place.
    shown = repr(name) if re.fullmatch(r"[\w $.-]{0,31}", str(name)) else "of that name"
    near = difflib.get_close_matches(str(name)[:100].lower(), choices, 1)
    if near:
        return f"There is no {what} {shown}. Did you mean {near[0]!r}?"
    return f"There is no {what} {shown}." + (f" Choose from {', '.join(choices)}." * bool(choices))
