"""The kinds of value that options take. Each reads the user's text, or says what to give."""

import re
from argparse import ArgumentTypeError
from collections.abc import Callable

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "": 1, "s": 1, "min": 60, "h": 3600}
_MAX_CPUS = 8192


def whole(low: int, high: int = 2**32 - 1) -> Callable[[str], int]:
    def read(text: str) -> int:
        if re.fullmatch(r"\s*\+?\d{1,20}\s*", text) and low <= int(text) <= high:
            return int(text)
        raise ArgumentTypeError(f"{text!r} is not a whole number from {low} to {high}")

    return read


def _quantity(text: str) -> tuple[float, str]:
    """A number and its unit. The number is NaN if the text has none."""
    match = re.fullmatch(r"(\+?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(\D*)", text.strip().lower())
    return (float(match[1]), match[2]) if match else (float("nan"), "")


def seconds(text: str) -> float:
    value, unit = _quantity(text)
    if unit in _SECONDS and 1e-6 <= (value := value * _SECONDS[unit]) <= 1e6:
        return value
    raise ArgumentTypeError(
        f"{text!r} is not a number of seconds from 0.000001 to 1000000, like 5 or 20ms"
    )


def seconds_or_zero(text: str) -> float:
    return 0.0 if _quantity(text)[0] == 0 else seconds(text)


def latency(text: str) -> float:
    if not _quantity(text)[1]:
        raise ArgumentTypeError(f"{text!r} is not a time with a unit, like 50us")
    return seconds(text)


def percentage(text: str) -> float:
    """Returns a fraction."""
    value, unit = _quantity(text)
    if value == 0 or (unit == "%" and value < 100):
        return value / 100
    raise ArgumentTypeError(f"{text!r} is not a percentage under 100, like 0.1%")


def percentages(text: str) -> list[float]:
    if re.search(r"\d,\d+%", text):
        raise ArgumentTypeError(f"{text!r} is not a list like 0%,0.5%: write a decimal point as .")
    return list(dict.fromkeys(map(percentage, text.split(","))))


def cpu_list(text: str) -> list[int]:
    """Reads a list like 0-3,8, and keeps its order."""
    cpus: list[int] = []
    for span in text.replace(",", " ").split():
        ends = re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", span)
        if not ends or not int(ends[1]) <= int(ends[2] or ends[1]) < _MAX_CPUS > len(cpus):
            raise ArgumentTypeError(f"{text!r} is not a list of CPUs: give one like 0-3,8")
        cpus += range(int(ends[1]), int(ends[2] or ends[1]) + 1)
    return cpus


def names(text: str) -> list[str]:
    return [name.strip() or "?" for name in text.split(",")]


def setting(text: str) -> tuple[str, str]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not re.fullmatch(r"\$?\w+", name, re.ASCII):
        raise ArgumentTypeError(f"{text!r} is not NAME=VALUE, like POLICY=maglev")
    return name.removeprefix("$"), value


def chain_id(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+", text, re.ASCII):
        raise ArgumentTypeError(f"{text!r} is not a name of letters, digits, _, . and -")
    return text


def listening_address(text: str) -> tuple[str, int]:
    if not (found := re.fullmatch(r"\[?([\w.:-]+?)]?:(\d{1,5})", text)) or int(found[2]) > 65535:
        raise ArgumentTypeError(f"{text!r} is not an address and a port, like 127.0.0.1:8080")
    return found[1], int(found[2])
