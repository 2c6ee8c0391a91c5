"""Failures that end the command with one message and a status."""


class CommandError(Exception):
    """The work could not be done. The message gives the cause and the remedy."""

    status = 1


class InputError(CommandError):
    """The user's file or option is at fault."""

    status = 2
