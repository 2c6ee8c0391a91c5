"""Reads JSON from a file or a peer within the limits that docs/formats.md states."""

import json
from typing import Any, BinaryIO

MAX_DEPTH = 32
_FIRST_LOOK_BYTES = 1 << 20
_TOO_DEEP = f"its nesting is deeper than the limit of {MAX_DEPTH} levels"


def parse_json(text: bytes | str) -> Any:
    """Raises ValueError for a text that is damaged or nests too deeply."""
    try:
        value = json.loads(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for one in level
            if isinstance(one, list | dict)
            for child in (one.values() if isinstance(one, dict) else one)
            if isinstance(child, list | dict)
        ]
    if level:
        raise ValueError(_TOO_DEEP)
    return value


def read_json(file: BinaryIO) -> Any:
    """A large file is read only if it starts well, so that a wrong one takes little memory."""
    text = file.read(_FIRST_LOOK_BYTES)
    if len(text) == _FIRST_LOOK_BYTES:
        try:
            parse_json(text.decode(json.detect_encoding(text), "ignore"))
        except json.JSONDecodeError as error:
            if error.pos < len(error.doc) // 2:  # otherwise it is only where the first look ends
                raise
    return parse_json(text + file.read())
