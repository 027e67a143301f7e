"""Replies, and the one that each kind of error gets."""

import json
import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import to_json

from nearkin.core.errors import InputError, NearkinError, UnknownIdError
from nearkin.service.log.tables import StorageError

Headers = tuple[tuple[bytes, bytes], ...]

_STATUS_OF = {UnknownIdError: 404, InputError: 422, StorageError: 507}

logger = logging.getLogger("nearkin.service")


class Reply(NamedTuple):
    body: bytes
    status: int
    headers: Headers


class RefusedError(NearkinError):
    """A request that gets a certain status."""

    def __init__(self, status: int, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status, self.headers = status, headers or {}


def headers_for(media_type: str, more: Mapping[str, str] | None = None) -> Headers:
    """The headers of a reply of some type."""
    named = {"content-type": media_type, "cache-control": "no-store", "x-content-type-options": "nosniff"}
    return tuple((name.encode(), value.encode()) for name, value in {**named, **(more or {})}.items())


_JSON = headers_for("application/json")


def json_reply(content: Any, status: int = 200, more: Headers = ()) -> Reply:
    return Reply(to_json(content, inf_nan_mode="null"), status, _JSON + more)


def reply_to(error: Exception) -> Reply:
    """An error as one line. The input is not echoed: it may be huge, or hold what JSON cannot."""
    headers: Mapping[str, str] = {}
    if isinstance(error, RefusedError):
        status, detail, headers = error.status, str(error), error.headers
    else:
        status, detail = (
            next((n for kind, n in _STATUS_OF.items() if isinstance(error, kind)), 500),
            str(error),
        )
    if status == 500:
        logger.error("A request failed.", exc_info=error)
        detail = "The server failed. Its output says why."
    return Reply(json.dumps({"detail": detail}).encode(), status, headers_for("application/json", headers))


def first_fault(error: ValidationError, part: str) -> str:
    """What is wrong with the `part` of a request, and where."""
    faults = error.errors(include_url=False, include_input=False, include_context=False)
    fault = max(faults, key=lambda fault: len(fault["loc"]))  # of a union, the member that got furthest
    steps = [str(step)[:60] for step in (part, *fault["loc"])]
    place = ".".join(step for step in steps if "[" not in step and not step.startswith("constrained-"))
    return f"{place}: {fault['msg'].removeprefix('Value error, ').rstrip('.')}."
