"""`nearslice experiment`: runs definitions, saves what they find, and draws what was saved."""

import importlib
from pathlib import Path

from .. import files, machine, replay
from ..errors import CommandError, InputError
from ..process import native
from ..progress import note
from . import index
from .catalogue import CATALOGUE
from .definition import Findings, UnavailableError
from .session import FILE_NAME as STEPS_FILE
from .session import Settings, open_session


def _run_one(name: str, folder: Path, settings: Settings, *, fresh: bool) -> None:
    module, function = CATALOGUE[name].definition.split(".")
    definition = getattr(importlib.import_module(f".{module}", __package__), function)
    with files.claim(folder), open_session(folder, settings, fresh=fresh) as session:
        try:
            findings = definition(session)
        except UnavailableError as reason:
            findings = Findings([], [f"Skipped: {reason}."], kind="skipped")
            session.forget()
        result = findings.result(name, session.started, machine.describe(), settings.fields())
        index.replace_result(folder, result)
        index.publish(folder)


def _check(settings: Settings) -> None:
    """So that a wrong option costs no measurements."""
    for option, path in settings.files().items():
        if not path.is_file():
            raise InputError(f"{path} is not a file: give --{option} the name of one")
    if settings.trace:
        native("plan", f"--trace={settings.trace}", "--rate=max", "--placement=stock")
    if settings.hardware:
        native("a4-workloads", settings.hardware)
    if settings.engine == "click":
        replay.choose_engine(settings.engine)


def run(name: str, out: Path, settings: Settings, *, fresh: bool) -> None:
    _check(settings)
    names = list(CATALOGUE) if name == "all" else [name]
    files.protect(*settings.files().values())
    index.check_outputs(out, [out / one for one in names])
    for one in names:
        files.check_output(out / one / STEPS_FILE, files.STEPS)
    files.make_folder(out)
    failed = []
    for number, one in enumerate(names, 1):
        note(f"Experiment {number} of {len(names)}, {one}: {CATALOGUE[one].title}")
        try:
            _run_one(one, out / one, settings, fresh=fresh)
        except CommandError as error:
            if name != "all" or isinstance(error, InputError):
                raise
            note(f"nearslice: {one}: {error}")
            failed.append(one)
        page = index.write(out)
    print(f"Index: {page.resolve()}")
    if failed:
        raise CommandError(f"{', '.join(failed)} failed: the same command resumes at the failure")
