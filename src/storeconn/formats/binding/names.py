"""Match the names in a file to a record's fields, and notice those that nearly match."""

import functools
import os
import re
import unicodedata
from collections.abc import Collection, Iterable

from storeconn.formats.binding.shapes import Field, Record
from storeconn.formats.faults import Fault, shown

_JOINERS = dict.fromkeys(map(ord, "_-.:*?/()[]\ufeff\u200b"))
_BRACKETED = re.compile(r"\([^()]*\)|\[[^][]*\]|\{[^{}]*\}")
_WORD_END = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_REMARK = re.compile(
    "eur|usd|gbp|chf|jpy|cny|rmb|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|inr|brl|mxn|zar|sgd|hkd|euros?"
    "|cents|kg|g|lbs?|oz|mm|cm|m|km|ml|l|pcs|pct|percent|utc|in|list"
)
_IRREGULAR = (("y", "ies"), ("child", "children"), ("person", "people"))
_PLURAL = re.compile(r"(?:[aeiou][^aeiou]{0,3}(?<![sui])s|list|children|people)\Z")
_SHORTEST_WITH_TYPO = 8  # Shorter names a letter apart are often two words: county and country.
_LONGEST = 200


def fold(name: str) -> str:
    """Reduce a name so that `Order ID`, `orderId` and `order_id` are equal."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().translate(_JOINERS).split())


@functools.lru_cache(maxsize=4096)
def field_named(record: Record, name: str) -> Field | None:
    """Find the field for a column or an element: by its exact name, else by its folded name."""
    folded = fold(name)
    exact = [field for field in record.all_fields if name in field.keys]
    close = exact or [field for field in record.all_fields if folded in map(fold, field.keys)]
    return close[0] if exact or len(close) == 1 else None


def plurals(name: str) -> tuple[str, ...]:
    """The plurals that a folded name may have."""
    irregular = [name.removesuffix(one) + many for one, many in _IRREGULAR if name.endswith(one)]
    return (f"{name}s", f"{name}es", *irregular)


def is_plural(name: str) -> bool:
    """Whether a folded name is an English plural, as Address, Status and TxDtls are not."""
    return bool(_PLURAL.search(name))


def near_miss(field: Field, unmatched: Iterable[object]) -> str | None:
    """Among names that match no field, find one that was probably meant for this one."""
    for name in unmatched:
        if isinstance(name, str) and len(name) <= _LONGEST and _is_near(field.keys, name):
            return str(name)
    return None


def first_near_miss(lacking: Iterable[Field], unmatched: Collection[object]) -> Fault | None:
    """The fault of the first of a record's absent fields that has a near miss."""
    for field in lacking:
        if name := near_miss(field, unmatched):
            reason = (
                f"missing, but the file has {shown(name)}. If that is this field, give the field "
                "that name or alias; if not, add a field for it."
            )
            return Fault(reason, field.keys[:1])
    return None


def no_match_fault(record: Record, names: Iterable[object]) -> Fault:
    """The fault of a record that would be made of nothing but its defaults."""
    fields = ", ".join(shown(field.keys[0]) for field in record.fields[:8])
    found = ", ".join(shown(name) for name, _ in zip(names, range(8), strict=False))
    return Fault(f"none of the fields of {record.cls.__name__} ({fields}) is among {found}.")


@functools.lru_cache(maxsize=4096)
def _is_near(keys: tuple[str, ...], name: str) -> bool:
    whole, bare = _spellings(name)
    for key_whole, key_bare in map(_spellings, keys):
        # Only one side may drop a remark: price_usd is not price_eur.
        for one, other in {(whole, key_whole), (bare, key_whole), (whole, key_bare)}:
            short, long = sorted((one, other), key=len)
            if short and (long in (short, *plurals(short)) or _is_typo(short, long)):
                return True
    return False


@functools.lru_cache(maxsize=4096)
def _spellings(name: str) -> tuple[str, str]:
    """A name's letters and digits, with and without a remark such as a unit."""
    name = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    words = [fold(word) for word in _WORD_END.split(_BRACKETED.sub(" ", name)) if word]
    while len(words) > 1 and _REMARK.fullmatch(words[-1]):
        words.pop()
    return fold(_WORD_END.sub("", name)), "".join(words)


def _is_typo(short: str, long: str) -> bool:
    """Whether one letter is added or changed, or two are swapped. Digits tell fields apart."""
    if len(long) < _SHORTEST_WITH_TYPO:
        return False
    same = len(os.path.commonprefix([short, long]))  # noqa: RUF071
    short, long = short[same:], long[same:]
    swapped = short[1::-1] + short[2:]
    edited = long[1:] in (short, short[1:]) or long == swapped
    return edited and (short[:1] + long[:1]).isalpha()
