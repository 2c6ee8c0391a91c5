"""Saves every kind of result, and loads those that `nearslice report` draws."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import Json, files, limits
from .errors import InputError

FORMAT = 1
FILE_NAME = "result.json"
SEARCH_FILE_NAME = "search.json"
_MAX_BYTES = 1 << 30


def save(result: Json, path: Path) -> None:
    files.write_whole(path, json.dumps(result, indent=1) + "\n", files.RESULT)


def load(folder: Path, name: str = FILE_NAME) -> Json:
    path = folder / name
    try:
        if not path.is_file() and path.exists():
            raise ValueError("it is not a file")
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is over the limit of 1 GiB: check that it is a result")
        with path.open("rb") as file:
            result = limits.read_json(file)
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}; name the --out of a run, search or experiment"
        ) from None
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}): run the job again") from None
    version = result.get("format") if isinstance(result, dict) else None
    if not isinstance(version, int):
        raise InputError(
            f"{path} is no nearslice result: name the --out of a run, search or experiment"
        )
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, and this is {FORMAT}: upgrade nearslice")
    return dict(result)


@contextmanager
def blaming(folder: Path, name: str = FILE_NAME) -> Iterator[None]:
    """Turns the errors that a damaged result causes in the code that draws it into one message."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{folder / name} is damaged ({error!r}): run the job again") from None
