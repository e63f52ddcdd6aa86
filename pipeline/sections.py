"""What every section of a study file shares: known keys only, and the common kinds of value."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from brainsweep.errors import suggestion


def located(path: str, info: ValidationInfo) -> str:
    folder = (info.context or {}).get("folder", Path())
    return path if "://" in path else str(folder / Path(path).expanduser())


def _folder_or_name(name: str, info: ValidationInfo) -> str:
    path = Path(located(name, info))
    return str(path.resolve()) if path.is_dir() or name.startswith((".", "/", "~")) else name


FolderOrName = Annotated[str, Field(min_length=1), AfterValidator(_folder_or_name)]


def _distinct(values: list[Any]) -> list[Any]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"{value!r} is listed twice")
    return values


def unquoted(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


Location = Annotated[str, Field(min_length=1), AfterValidator(located)]
Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True), BeforeValidator(unquoted)]
Count = Annotated[int, Field(ge=1, strict=True), BeforeValidator(unquoted)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_AS_LIST = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
SEVERAL = (Field(min_length=1), _AS_LIST, AfterValidator(_distinct))


def about(text: str, default: Any = ...) -> Any:
    return Field(default, description=text)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggestion(str(key), cls.model_fields)}")
        return {} if given is None else given
