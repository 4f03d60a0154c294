"""Printing users' text (file names, tags, table attributes) so that it stays text."""

import re
import sys
import unicodedata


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
    message = re.sub(r"raw=Raw\(\.\.\.\)$", "--raw, --rate and --channels", message)
    return re.sub(r"force=True$", "--force", message)
