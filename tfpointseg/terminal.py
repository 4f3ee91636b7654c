"""Keeps users' text, such as class and file names, from commanding the terminal."""

import logging
import re

# Control characters but tab and newline, and the stand-ins for bytes that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Shows each unprintable character or byte by its number, as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", text)


def echo(text: str) -> None:
    print(printable(text), flush=True)


class PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))
