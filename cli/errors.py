"""Failures that end the command with one message and a status."""

import errno


class CommandError(Exception):
    """The work could not be done. The message gives the cause and the remedy."""

    status = 1


class InputError(CommandError):
    """The user's file or option is at fault."""

    status = 2


class CrashError(CommandError):
    """A program that we started was ended by a signal."""


def explain(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return (
            f"cannot write {error.filename or 'a file'}: {error.strerror}; make room, or give "
            "another --out. Results that were saved are kept"
        )
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)
