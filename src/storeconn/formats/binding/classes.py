"""Describe the fields of each kind of record class in one way."""

import dataclasses
import functools
import inspect
import typing
from collections.abc import Callable, Iterator
from typing import Any, Literal

import attrs
import msgspec

Kind = Literal["attrs", "dataclass", "struct", "typeddict", "namedtuple", "pydantic"]
_RAW_MODES = ("before", "wrap", "plain")
_RAW_VALIDATORS = ("BeforeValidator", "WrapValidator", "PlainValidator")


@attrs.frozen
class Declared:
    """A field as its class declares it.

    Attributes:
        argument: The name that the constructor takes.
        keys: The names it may have in a file, the preferred one first.
        converter: The attrs converter.
        attribute: The attrs field, which a converter may take.
        raw: A pydantic validator wants the value as the file has it.
    """

    argument: str
    keys: tuple[str, ...]
    hint: Any
    required: bool
    converter: Any = None
    attribute: Any = None
    raw: bool = False


def kind_of(cls: Any) -> Kind | None:
    if not isinstance(cls, type):
        return None
    if hasattr(cls, "model_fields") and hasattr(cls, "model_validate"):
        return "pydantic"
    if issubclass(cls, msgspec.Struct):
        return "struct"
    if issubclass(cls, dict) and hasattr(cls, "__required_keys__"):
        return "typeddict"
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return "namedtuple"
    if dataclasses.is_dataclass(cls):
        return "dataclass"
    return "attrs" if attrs.has(cls) else None


@functools.lru_cache(maxsize=512)
def written_names(cls: type) -> dict[str, str] | None:
    """Map the names that a record has in a file to its attributes; None for other classes."""
    record: Any = cls
    match kind_of(cls):
        case "attrs":
            return {field.alias: field.name for field in attrs.fields(record)}
        case "dataclass":
            return {field.name: field.name for field in dataclasses.fields(record)}
        case "struct":
            return dict(zip(record.__struct_encode_fields__, record.__struct_fields__, strict=True))
        case "namedtuple":
            return {name: name for name in record._fields}
    return None


def positional_names(cls: type) -> tuple[str, ...]:
    parameters = inspect.signature(cls).parameters.values()
    return tuple(each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD)


def reshapes_input(model: Any) -> bool:
    """Whether a pydantic model may find its fields under keys that we cannot know."""
    validators = model.__pydantic_decorators__.model_validators.values()
    aliases = (alias for field in model.model_fields.values() for alias in _aliases(field))
    return any(each.info.mode in _RAW_MODES for each in validators) or not all(
        isinstance(alias, str) for alias in aliases
    )


def _hints(cls: type) -> dict[str, Any]:
    try:
        return typing.get_type_hints(cls, include_extras=True)
    except NameError:
        # A class defined in a function is not in its module, yet may refer to itself.
        names = {each.__name__: each for each in (cls, *getattr(cls, "__type_params__", ()))}
        return typing.get_type_hints(cls, localns=names, include_extras=True)


def _attrs_fields(cls: Any) -> Iterator[Declared]:
    hints = _hints(cls)
    for field in attrs.fields(cls):
        if field.init:
            hint = hints.get(field.name, field.type or Any)
            required = field.default is attrs.NOTHING
            keys = tuple(dict.fromkeys((field.alias, field.name)))
            yield Declared(field.alias, keys, hint, required, field.converter, field)


def _dataclass_fields(cls: Any) -> Iterator[Declared]:
    hints = _hints(cls)
    stored = {field.name for field in dataclasses.fields(cls)}
    for name, field in cls.__dataclass_fields__.items():
        hint = hints[name]
        passed_only = isinstance(hint, dataclasses.InitVar)
        if field.init and (name in stored or passed_only):
            required = field.default is field.default_factory is dataclasses.MISSING
            yield Declared(name, (name,), hint.type if passed_only else hint, required)


def _struct_fields(cls: Any) -> Iterator[Declared]:
    for field in msgspec.structs.fields(cls):
        yield Declared(field.name, (field.encode_name,), field.type, field.required)


def _typeddict_fields(cls: Any) -> Iterator[Declared]:
    for name, hint in _hints(cls).items():
        # __required_keys__ cannot see these markers inside string annotations.
        marker = typing.get_origin(hint)
        required = marker is typing.Required or (
            name in cls.__required_keys__ and marker is not typing.NotRequired
        )
        yield Declared(name, (name,), hint, required)


def _namedtuple_fields(cls: Any) -> Iterator[Declared]:
    hints = _hints(cls)
    for name in cls._fields:
        yield Declared(name, (name,), hints.get(name, Any), name not in cls._field_defaults)


def _pydantic_fields(cls: Any) -> Iterator[Declared]:
    cls.model_rebuild()
    validators = cls.__pydantic_decorators__.field_validators.values()
    raw_names = {n for each in validators if each.info.mode in _RAW_MODES for n in each.info.fields}
    reshapes = reshapes_input(cls)
    taken = [key for name, each in cls.model_fields.items() for key in (name, *_aliases(each))]
    for name, field in cls.model_fields.items():
        aliases = [alias for alias in _aliases(field) if isinstance(alias, str)]
        # What was written under a serialization alias must read back.
        dumped = field.serialization_alias or name
        keys = tuple(dict.fromkeys([*aliases, name, name if dumped in taken else dumped]))
        written = f"{field.metadata}{field.annotation}"
        raw = reshapes or bool({name, "*"} & raw_names)
        raw = raw or any(validator in written for validator in _RAW_VALIDATORS)
        argument = keys[0] if cls.model_config.get("validate_by_alias", True) else name
        yield Declared(
            argument, keys, field.annotation, field.is_required() and not reshapes, raw=raw
        )


def _aliases(field: Any) -> list[Any]:
    alias = field.validation_alias or field.alias
    return [] if alias is None else list(getattr(alias, "choices", [alias]))


# The fields that each kind's constructor takes. An unresolved name raises NameError.
DECLARED_FIELDS: dict[Kind, Callable[[Any], Iterator[Declared]]] = {
    "attrs": _attrs_fields,
    "dataclass": _dataclass_fields,
    "struct": _struct_fields,
    "typeddict": _typeddict_fields,
    "namedtuple": _namedtuple_fields,
    "pydantic": _pydantic_fields,
}
