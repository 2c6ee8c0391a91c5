"""Turns Ctrl-C and its like into KeyboardInterrupt, from the first instant of a command.

The launcher blocks the signals before Python starts, as they would end its start-up with a
traceback. One that came meanwhile arrives here.
"""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import NoReturn

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_TAKEN = (*_SIGNALS, signal.SIGALRM)
_IGNORED_BY_CALLER = {number for number in _TAKEN if signal.getsignal(number) == signal.SIG_IGN}


def restore_signals() -> None:
    """Undoes what we and Python have changed, for the program that will replace this one."""
    for number in (*_TAKEN, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_IGN if number in _IGNORED_BY_CALLER else signal.SIG_DFL)


def _raise_again_soon(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised in a destructor or a weak reference's callback."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.01)
    else:
        sys.__unraisablehook__(unraisable)


def _print_unless_interrupt(
    kind: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    """An extension module prints the exception that stops its import, before it raises another."""
    if not isinstance(error, KeyboardInterrupt):
        sys.__excepthook__(kind, error, trace)


@contextmanager
def interruptible() -> Iterator[None]:
    interrupted = False

    def interrupt(*_: object) -> NoReturn:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    for number in _TAKEN:
        if number != signal.SIGHUP or number not in _IGNORED_BY_CALLER:  # respect nohup
            signal.signal(number, interrupt)
    sys.unraisablehook, sys.excepthook = _raise_again_soon, _print_unless_interrupt
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        yield
    except Exception:
        if interrupted:  # a library that was being imported has made another error of it
            raise KeyboardInterrupt from None
        raise
    finally:
        for number in _TAKEN:
            signal.signal(number, signal.SIG_IGN)
    if interrupted:
        raise KeyboardInterrupt
