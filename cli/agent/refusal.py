"""Why a request fails, and the check of its fields."""

from http import HTTPStatus
from typing import TypeVar

from ..errors import CommandError

Value = TypeVar("Value")
_KINDS = {bool: "true or false", int: "a whole number", str: "a text", list: "a list"}


class RefusalError(CommandError):
    """The message gives the cause and the remedy, and is the body of the answer."""

    def __init__(self, http_status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.http_status = http_status


def field(owner: object, name: str, kind: type[Value], default: Value | None = None) -> Value:
    """A field of what should be a JSON object."""
    value = owner.get(name, default) if isinstance(owner, dict) else None
    if type(value) is not kind:
        wanted = _KINDS.get(kind, "an object")
        raise RefusalError(HTTPStatus.BAD_REQUEST, f"the request needs {name!r} as {wanted}")
    return value
