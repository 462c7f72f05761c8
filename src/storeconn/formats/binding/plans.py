"""Work out, once for each type, the shape that it asks for."""

import collections.abc as abc
import enum
import functools
import types
import typing
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import attrs
import msgspec

from storeconn.errors import ConfigError
from storeconn.formats.binding import classes, converters
from storeconn.formats.binding.scalars import SCALARS
from storeconn.formats.binding.shapes import (
    Anything,
    Choice,
    Converted,
    Either,
    Field,
    Fixed,
    Keyed,
    Many,
    Nullable,
    Record,
    Refined,
    Scalar,
    Shape,
)

_COLLECTIONS: dict[Any, type] = {
    **dict.fromkeys([list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable], list),
    **dict.fromkeys([set, abc.MutableSet], set),
    **dict.fromkeys([frozenset, abc.Set], frozenset),
    tuple: tuple,
}
_MARKERS = (typing.Required, typing.NotRequired, typing.Final)
_UNIONS = (typing.Union, types.UnionType)


@attrs.frozen(eq=False)
class Plan:
    """How to bind one type.

    Attributes:
        exact: A Decimal is somewhere inside, so no number may be parsed as a float.
    """

    shape: Shape
    exact: bool


EXACT = Plan(Anything(exact=True), exact=True)


def plan_for(into: Any, path: str) -> Plan:
    try:
        return _plan(into)
    except (TypeError, NameError, AttributeError, SyntaxError, ValueError, RecursionError) as error:
        raise ConfigError(
            f"Cannot bind {path} to {into!r}: {error}. Use an attrs class, dataclass, TypedDict, "
            "Struct or pydantic model whose annotations resolve, or containers of them.",
            path=path,
        ) from None


@functools.lru_cache(maxsize=512)
def _plan(into: Any) -> Plan:
    planner = _Planner()
    shape = planner.shape(into, {})
    return Plan(shape, planner.exact)


class _Planner:
    def __init__(self) -> None:
        self.exact = False
        self._records: dict[Any, Record] = {}

    def shape(self, hint: Any, variables: dict[Any, Shape]) -> Shape:
        origin, arguments = get_origin(hint) or hint, get_args(hint)
        if isinstance(hint, TypeVar):
            return variables.get(hint) or self.shape(hint.__bound__ or Any, {})
        if hint is Any or hint is object:
            return Anything()
        if hint in tuple(SCALARS):
            self.exact |= hint is Decimal
            return Scalar(hint)
        if origin is Annotated:
            return self._annotated(arguments, variables)
        if origin in _MARKERS:
            return self.shape(arguments[0] if arguments else Any, variables)
        if origin in _UNIONS:
            return self._union(arguments, variables)
        if origin is Literal:
            choice = Choice(tuple((getattr(each, "value", each), each) for each in arguments))
            return Nullable(choice) if None in arguments else choice
        if isinstance(hint, typing.NewType):
            return self.shape(hint.__supertype__, variables)
        if type(origin).__name__ == "TypeAliasType":
            given = self._variables(origin.__type_params__, arguments, variables)
            return self.shape(origin.__value__, given)
        if isinstance(hint, enum.EnumType):
            members: list[enum.Enum] = list(hint.__members__.values())
            return Choice(tuple((member.value, member) for member in members), hint)
        if kind := classes.kind_of(origin):
            given = self._variables(getattr(origin, "__parameters__", ()), arguments, variables)
            return self._record(origin, kind, given)
        return self._container(origin, arguments, variables)

    def _variables(
        self, names: tuple[Any, ...], arguments: tuple[Any, ...], outer: dict[Any, Shape]
    ) -> dict[Any, Shape]:
        return {name: self.shape(hint, outer) for name, hint in zip(names, arguments, strict=False)}

    def _container(
        self, origin: Any, arguments: tuple[Any, ...], variables: dict[Any, Shape]
    ) -> Shape:
        if origin is tuple and arguments and arguments[-1] is not ...:
            return Fixed(tuple(self.shape(each, variables) for each in arguments))
        if origin in _COLLECTIONS:
            item = self.shape(arguments[0] if arguments else Any, variables)
            return Many(item, _COLLECTIONS[origin])
        if origin in (dict, abc.Mapping, abc.MutableMapping):
            key, value = arguments or (Any, Any)
            return Keyed(self.shape(key, variables), self.shape(value, variables))
        raise TypeError(f"no file format has a value of type {origin!r}")

    def _annotated(self, arguments: tuple[Any, ...], variables: dict[Any, Shape]) -> Shape:
        inner = self.shape(arguments[0], variables)
        limits = [each for each in arguments[1:] if isinstance(each, msgspec.Meta)]
        if not limits:
            return inner
        annotate: Any = Annotated
        return Refined(inner, lambda value: msgspec.convert(value, annotate[type(value), *limits]))

    def _union(self, arguments: tuple[Any, ...], variables: dict[Any, Shape]) -> Shape:
        hints = [each for each in arguments if each not in (types.NoneType, msgspec.UnsetType)]
        options = tuple(self.shape(each, variables) for each in hints)
        shape = options[0] if len(options) == 1 else Either(options)
        return Nullable(shape) if types.NoneType in arguments else shape

    def _record(self, cls: Any, kind: classes.Kind, variables: dict[Any, Shape]) -> Shape:
        identity = (cls, *variables.values())
        if identity in self._records:
            return self._records[identity]
        declared = list(classes.DECLARED_FIELDS[kind](cls))
        if getattr(cls, "__pydantic_root_model__", False):
            return Refined(self._field(declared[0], kind, variables), cls.model_validate)
        record = self._records[identity] = _empty_record(cls, kind)
        self.exact |= record.reshapes
        try:
            for each in declared:
                shape = self._field(each, kind, variables)
                record.fields.append(Field(each.argument, each.keys, shape, each.required))
        except (TypeError, NameError):
            del self._records[identity]
            raise
        return record

    def _field(
        self, field: classes.Declared, kind: classes.Kind, variables: dict[Any, Shape]
    ) -> Shape:
        if field.converter is None:
            if kind != "pydantic":
                return self.shape(field.hint, variables)
            inner = self._shape_if_known(field.hint, variables)
            return Converted(inner or Anything()) if inner is None or field.raw else inner
        trial = converters.Trial(field.converter, field.attribute)
        function, optional = converters.bare(field.converter)
        if function in (str, int, float, bool, Decimal, bytes):
            # `bool("false")` and `int(1.9)` would misread, so a bare type gets a bound value.
            self.exact = True
            scalar = Scalar(function, by_text=True)
            return Nullable(scalar) if optional else scalar
        if (wanted := converters.first_parameter(field.converter)) is not Any:
            shape = self._shape_if_known(wanted, variables) or Converted(Anything())
        elif (inner := self._shape_if_known(field.hint, variables)) is None:
            shape = Converted(Anything())
        elif not optional and function in tuple(_COLLECTIONS):
            shape = inner
        else:
            shape = Converted(inner, trial.convert, _runtime_classes(field.hint))
        return Refined(shape, trial.checked) if trial.casts else shape

    def _shape_if_known(self, hint: Any, variables: dict[Any, Shape]) -> Shape | None:
        try:
            return self.shape(hint, variables)
        except TypeError:
            # The class makes this type itself, perhaps from an amount of money.
            self.exact = True
            return None


def _empty_record(cls: Any, kind: classes.Kind) -> Record:
    if kind == "typeddict":
        return Record(cls, kind)
    if kind == "pydantic":
        reshapes = classes.reshapes_input(cls)
        wants_all = reshapes or cls.model_config.get("extra") in ("allow", "forbid")
        return Record(cls, kind, unknown="pass" if wants_all else "ignore", reshapes=reshapes)
    record = Record(
        cls, kind, positional=classes.positional_names(cls), listed=kind == "namedtuple"
    )
    if kind != "struct":
        return record
    config = cls.__struct_config__
    tag = Field("", (config.tag_field,), Choice(((config.tag, config.tag),)), required=False)
    return attrs.evolve(
        record,
        tag=tag if config.tag_field else None,
        unknown="refuse" if config.forbid_unknown_fields else "ignore",
        listed=config.array_like,
    )


def _runtime_classes(hint: Any) -> tuple[type, ...]:
    origin = get_origin(hint) or hint
    if origin in _UNIONS:
        return tuple(cls for each in get_args(hint) for cls in _runtime_classes(each))
    if origin is Annotated:
        return _runtime_classes(get_args(hint)[0])
    if classes.kind_of(origin) == "typeddict":
        return (dict,)
    if origin is float:
        return (float, int)
    return (origin,) if isinstance(origin, type) and origin is not Any else (object,)
