"""Printing users' text (file names, tags, table attributes) so that it stays text."""

import sys
import unicodedata

# The end of a library's message, and the same remedy in the command's terms.
_REMEDIES = {
    "raw=Raw(...)": "--raw, --rate and --channels",
    "force=True": "--force",
    "give one as `noise`": "give one with --noise",
    "a .h file and a sample rate": "a .h file and --rate",
}


def printable(text: object) -> str:
    """`text` on one line, with control characters and undecodable bytes spelt out."""
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") else char
        for char in str(text)
    )


def say(text: object) -> None:
    print(printable(text))


def warn(text: object) -> None:
    print(printable(text), file=sys.stderr)


def with_flags(message: str) -> str:
    """A library's message as the command says it: its remedy names an option and not an argument."""
    for ending, remedy in _REMEDIES.items():
        if message.endswith(ending):
            return message.removesuffix(ending) + remedy
    return message
