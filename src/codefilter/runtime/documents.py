"""The base class of the JSON documents that are stored."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from codefilter.errors import InputError
from codefilter.runtime.storage import read_json, write_json


class Document(BaseModel):
    """A stored document, or a part of one. A field that was never given is left out of its JSON."""

    # Most commands read few of these classes, so each builds its validator on first use.
    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate(read_json(path))
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            reason = f"{key}: {problem['msg']}" if key else problem["ctx"]["error"]
            raise InputError(f"{path} is damaged ({reason}).") from None

    def write(self, path: Path) -> None:
        write_json(path, self.as_json())

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)
