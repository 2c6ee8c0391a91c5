"""The `nearslice` command. It sees the engines only as command lines, handlers and files."""

from typing import Any

Json = dict[str, Any]
