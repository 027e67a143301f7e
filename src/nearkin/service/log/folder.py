"""Where a source's log lies, and how a changed source is noticed."""

import os
from contextlib import suppress
from pathlib import Path

import xxhash

from nearkin.core.errors import InputError

_SUFFIX = ".live"


def folder_for(source: Path) -> Path:
    """The log that this path has had before, or else a new one beside it."""
    names = _names_of_log(source)
    return next(filter(os.path.lexists, names), names[-2])


def link_to(folder: Path, source: Path) -> None:
    """Give the log all its names, so that it is found through any link, and after one has been changed."""
    for name in _names_of_log(source):
        with suppress(OSError):  # the name exists, or links cannot be made here
            name.symlink_to(os.path.relpath(folder.resolve(), name.parent.resolve()), True)


def _names_of_log(source: Path) -> list[Path]:
    """One beside each linked folder on the way, one beside the path, and one beside the file it leads to."""
    source = source.absolute()
    links = [one for one in reversed(source.parents) if one.is_symlink() and one.parent != Path(one.anchor)]
    beside_links = [link.with_name(".".join(source.relative_to(link.parent).parts)) for link in links]
    return [Path(f"{path}{_SUFFIX}") for path in (*beside_links, source, os.path.realpath(source))]


def fingerprint_of(source: Path, reading: str) -> str:
    """A checksum of a file or of a folder's parts, and of `reading`: the options that say who is who."""
    parts = sorted(source.rglob("[!._]*")) if source.is_dir() else [source]
    if not (parts := [part for part in parts if part.is_file()]):
        raise InputError(f"Cannot serve {str(source)!r}: it is not a file.")
    checksum = xxhash.xxh3_128(reading.encode(errors="replace"))
    try:
        for part in parts:
            with part.open("rb") as file:
                while block := file.read(1 << 20):
                    checksum.update(block)
    except OSError as error:
        raise InputError(f"Cannot read {str(source)!r}: {error.strerror or error}.") from error
    return checksum.hexdigest()
