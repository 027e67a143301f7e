"""Keeping text as text when a spreadsheet opens our CSV, in ways that can be undone."""

import re
from mmap import mmap
from typing import Any

import pyarrow.compute as pc

# What a spreadsheet may turn into a number, a date or a truth value. It can hold no quote.
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CONVERTIBLE = rf"(?i:true|false|(?:[ .$€£(]*|{_MONTH}[ ./-]*)\d(?:[-+\d .,:/%)e]|[ap]m|{_MONTH}){{0,40}})"


def guarded(texts: Any) -> Any:
    """Put an apostrophe before what could start a formula, and before what looks guarded already."""
    return pc.replace_substring_regex(texts, r"^('*[-=+@\t\r])", r"'\1")


def pinned(texts: Any) -> Any:
    """Guard texts, and write 007 as ="007", which a spreadsheet shows as 007 and not as 7."""
    return pc.replace_substring_regex(guarded(texts), f"^({_CONVERTIBLE})$", r'="\1"')


def may_be_guarded(text: bytes | mmap) -> bool:
    """Whether a file may hold guarded or pinned text. Single bytes are far quicker to look for."""
    has_guard = text.find(b"'") >= 0 and re.search(rb"'[-=+@\t\r]", text) is not None
    return has_guard or (text.find(b"=") >= 0 and text.find(b'="') >= 0)


def unguarded(texts: Any) -> Any:
    """Undo both `guarded` and `pinned`."""
    return pc.replace_substring_regex(texts, r"""^(?:="([^"]*)"$|'('*[-=+@\t\r]))""", r"\1\2")
