"""Writes the manual pages and the bash completion from each command's --help.

Usage: manual.py NEARSLICE SHARE_FOLDER
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_COMPLETION = """\
# Completion for nearslice in bash, generated from its --help.
_nearslice() {
    local -A words=(
%s
    )
    local path=nearslice word
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word != -- ]] || return
        [[ $word == -* || -z ${words[$path $word]-} ]] || path+=" $word"
    done
    local choices=${words[$path $3]-}
    [[ $3 == -* && -n $choices ]] || choices=${words[$path]}
    # An option's value is a file, unless it has choices.
    [[ $3 != -* || $2 == -* || $choices != "${words[$path]}" ]] || return
    [[ $2 == -* ]] || choices=$(tr ' ' '\\n' <<<"$choices" | grep -v '^-')
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$2")
}
complete -o default -F _nearslice nearslice
"""


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    summary: str
    help: str

    def children(self) -> dict[str, str]:
        """The subcommands, with their summaries."""
        if len(self.words) == 1:
            return dict(re.findall(r"^  ([a-z]\S*) +(.+)", self.help, re.MULTILINE))
        listed = self.help.partition("Subcommands:")[2]
        listed += "".join(re.findall(r"^  \{.*\}\n((?:    .*\n)+)", self.help, re.MULTILINE))
        return dict(re.findall(r"^ {2,4}([a-z]\S*) +(.+)", listed, re.MULTILINE))

    def completions(self) -> dict[str, list[str]]:
        """What may follow the command, and each of its options that has choices."""
        name = " ".join(self.words)
        options = re.findall(r"(?:^  |, ?)(--[a-z0-9-]+)", self.help, re.MULTILINE)
        names = re.findall(r"^  \{(.*?)\}", self.help, re.MULTILINE)
        names += re.findall(r"^  (\S+)", self.help.partition("\nnames:")[2], re.MULTILINE)
        following = {*self.children(), *",".join(names).split(","), *options, "--help"} - {""}
        choices = re.findall(r"^  (--\S+) \{(.*?)\}", self.help, re.MULTILINE)
        return {name: sorted(following)} | {
            f"{name} {option}": values.split(",") for option, values in choices
        }

    def page(self, version: str) -> str:
        def roff(text: str) -> str:
            text = text.replace("\\", r"\e").replace("-", r"\-").replace("µ", r"\(mc")
            return "\n".join(rf"\&{line}" for line in text.strip("\n").splitlines())

        name = "-".join(self.words)
        others = [f"{name}-{child}" for child in self.children()] or ["nearslice"]
        return "\n".join(
            [
                f'.TH {name.upper()} 1 "" "{version}"',
                f".SH NAME\n{name} \\- {self.summary[0].lower()}{self.summary[1:]}",
                f".SH SYNOPSIS\n.nf\n{roff(self.help)}\n.fi",
                ".SH EXIT STATUS\n0 when done, 1 on failure, 2 for bad usage or input, and 130 "
                "after an interruption.",
                ".SH SEE ALSO",
                *(f".BR {other} (1)," for other in others),
                "and the manual in\n.I share/doc/nearslice\nof the installation.\n",
            ]
        )


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def commands(program: str, words: tuple[str, ...], summary: str) -> Iterator[Command]:
    yield (command := Command(words, summary, _output(program, *words[1:], "--help")))
    for child, its_summary in command.children().items():
        yield from commands(program, (*words, child), its_summary)


def main(program: str, share: Path) -> None:
    version = _output(program, "--version").strip()
    found = list(commands(program, ("nearslice",), "place packet headers in near cache slices"))
    files = {f"man/man1/{'-'.join(one.words)}.1": one.page(version) for one in found}
    files["bash-completion/completions/nearslice"] = _COMPLETION % "\n".join(
        f'        ["{path}"]="{" ".join(words)}"'
        for one in found
        for path, words in one.completions().items()
    )
    for name, text in files.items():
        (share / name).parent.mkdir(parents=True, exist_ok=True)
        (share / name).write_text(text)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
