"""Named settings that are checked once and then frozen."""

from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

from taugym.core.errors import invalid_fields, unknown


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @classmethod
    def choices(cls, name: str) -> tuple[str, ...]:
        """The names that an option accepts, if it takes one or several from a list."""
        annotation = cls.model_fields[name].annotation
        if get_origin(annotation) is tuple:
            annotation = get_args(annotation)[0]
        return get_args(annotation) if get_origin(annotation) is Literal else ()

    @classmethod
    def check_names(cls, given: dict[str, Any]) -> None:
        """A mistyped option or choice gets an error with the nearest valid one."""
        for name, value in given.items():
            if name not in cls.model_fields:
                raise unknown("option", name, cls.model_fields)
            if valid := cls.choices(name):
                for each in value if isinstance(value, list | tuple) else [value]:
                    if each not in valid:
                        raise unknown(name, each, valid)

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        cls.check_names(given)
        try:
            return cls(**given)
        except ValidationError as error:
            raise invalid_fields("Bad option", error) from None
