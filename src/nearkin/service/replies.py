"""JSON replies, and the status of each kind of error."""

import json
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.types import Send

from nearkin.core.errors import InputError, UnknownIdError
from nearkin.service.live import BusyError
from nearkin.service.store import StorageError

STATUS_OF = {UnknownIdError: 404, InputError: 422, BusyError: 503, StorageError: 507, Exception: 500}
_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_RAW_HEADERS = [
    (b"content-type", b"application/json"),
    *((k.encode(), v.encode()) for k, v in _HEADERS.items()),
]


def reply(content: Any, status: int = 200) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, _HEADERS, "application/json")


async def send_reply(send: Send, content: Any) -> None:
    """`reply`, without the cost of a response object."""
    body = to_json(content, inf_nan_mode="null")
    headers = [*_RAW_HEADERS, (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def refusal(status: int, detail: str, headers: Any = None) -> Response:
    return Response(
        json.dumps({"detail": detail}), status, {**_HEADERS, **(headers or {})}, "application/json"
    )


async def explained(request: Request, error: Exception) -> Response:
    """Every error as one line. The input is not echoed: it may be huge, or hold what JSON cannot."""
    if isinstance(error, RequestValidationError):
        return refusal(422, _first_fault(error))
    if isinstance(error, HTTPException):
        if error.status_code == 400:  # FastAPI's answer to bad UTF-8 and to deep nesting
            return refusal(422, "The body is not JSON that can be read.")
        return refusal(error.status_code, error.detail, error.headers)
    status = next(status for kind, status in STATUS_OF.items() if isinstance(error, kind))
    if status == 500:  # uvicorn goes on to print the error and to hang up
        return refusal(status, "The server failed. Its output says why.", {"connection": "close"})
    return refusal(status, str(error))


def _first_fault(error: RequestValidationError) -> str:
    if isinstance(error.body, bytes):
        return "Send the body as JSON, with the header Content-Type: application/json."
    if error.errors()[0]["type"] == "json_invalid":
        fault = error.errors()[0]
        return f"The body is not JSON: {fault['ctx']['error']}, at character {fault['loc'][1]}."
    fault = max(
        error.errors(), key=lambda fault: len(fault["loc"])
    )  # of a union, the member that got furthest
    steps = [str(step)[:60] for step in fault["loc"]]
    place = ".".join(step for step in steps if "[" not in step and not step.startswith("constrained-"))
    return f"{place}: {fault['msg'].removeprefix('Value error, ').rstrip('.')}."
