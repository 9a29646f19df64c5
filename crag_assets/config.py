"""The base of every settings object."""

import ast
import inspect
from functools import cache
from itertools import pairwise
from typing import Any, TypeGuard, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator


class Config(BaseModel):
    """Frozen, and rejects unknown keys. A field's docstring is its entry in the settings reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        """`a,b` or a single value for a list, and `none` for an unset value, since TOML has no null."""
        kind = cls.model_fields[info.field_name or ""].annotation
        if get_origin(kind) is tuple and isinstance(value, str):
            return split_list(value)
        if get_origin(kind) is tuple and isinstance(value, int | float):
            return [value]
        if isinstance(value, str) and value == "none" and type(None) in get_args(kind):
            return None
        return value


def split_list(text: str) -> list[str]:
    """Read a list as it is typed on the command line: `a,b`, perhaps with brackets and quotation marks."""
    return [part.strip(" '\"") for part in text.strip("[]").split(",") if part.strip()]


def is_section(kind: Any) -> TypeGuard[type[BaseModel]]:
    """Whether a setting of this type has settings of its own."""
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def sections_in(annotation: Any) -> list[type[BaseModel]]:
    """The section that a setting is, or those that it may be, lists or names."""
    return [*filter(is_section, (annotation, *get_args(annotation)))]


@cache
def field_docs(model: type[BaseModel]) -> dict[str, str]:
    """Python keeps no docstring of a field, so they are read from the source."""
    found = {}
    for base in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        (definition,) = ast.parse(inspect.getsource(base)).body
        assert isinstance(definition, ast.ClassDef)
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[name] = " ".join(text.split())
    return found
