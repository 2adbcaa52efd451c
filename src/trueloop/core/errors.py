"""The ways a command can end, and the errors that are explained to the user without a traceback."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    NOT_GOOD_ENOUGH = 1
    BAD_INPUT = 2
    NEEDS_PERSON = 3
    BROKEN_ENVIRONMENT = 4


class TrueloopError(Exception):
    """An error whose message is the whole explanation: the file, the place, the cause and, if known, the cure."""

    exit = Exit.BAD_INPUT


class InputError(TrueloopError):
    """What the user gave us cannot be used."""


class NeedsPerson(TrueloopError):
    """We stop, because going on is for a person to decide."""

    exit = Exit.NEEDS_PERSON


class BrokenEnvironment(TrueloopError):
    """Something around the work failed. It is nobody's verdict, and costs an agent no round."""

    exit = Exit.BROKEN_ENVIRONMENT
