"""Writes the manual pages from the parsers, and the hook by which bash asks them to complete."""

import sys
from pathlib import Path

import argcomplete
from build_manpages.manpage import Manpage

from .main import make_parser
from .parser import Parser

_SECTIONS = {
    "exit status": "0 when done, 1 on failure, 2 for bad usage or input, and 130 if interrupted.",
    "see also": "nearslice(1), and the manual in share/doc/nearslice of the installation.",
}


def _write_pages(parser: Parser, folder: Path) -> None:
    summary = (parser.description or "").partition("\n")[0]
    sections = {"notes": parser.epilog, **_SECTIONS}.items()
    vars(parser).update(
        man_short_description=summary,
        _manpage=[{"heading": heading, "content": text} for heading, text in sections if text],
    )
    name = parser.prog.replace(" ", "-")
    body = str(Manpage(parser)).partition("\n")[2].replace("µ", r"\(mc")
    (folder / f"{name}.1").write_text(f'.TH {name.upper()} 1 "" nearslice\n{body}')
    if "subcommands" in vars(parser):
        for child in parser.subcommands.choices.values():
            _write_pages(child, folder)


def write(share: Path) -> None:
    pages, completions = share / "man/man1", share / "bash-completion/completions"
    for folder in (pages, completions):
        folder.mkdir(parents=True, exist_ok=True)
    _write_pages(make_parser(), pages)
    (completions / "nearslice").write_text(argcomplete.shellcode(["nearslice"]))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
