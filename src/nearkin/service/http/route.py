"""`Route`: a method and a path, the one parser of its requests, and what answers them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_origin
from urllib.parse import unquote_plus

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from nearkin.core.errors import InputError
from nearkin.service.http.replies import first_fault

_MOST_PARAMETERS = 2_000


@dataclass(frozen=True)
class Route:
    """`answer` takes the service and the parsed request, and gives a `Reply` or what becomes JSON."""

    method: str
    path: str
    answer: Callable[[Any, Any], Awaitable[Any]]
    takes: Any
    """The type of the body of a POST, and otherwise the pydantic model of the query."""
    gives: Any
    """The type of the JSON, or the media type of another kind of reply."""
    is_public: bool = False
    """Whether it holds no data, and so needs no token."""

    def parsed(self, query: bytes, body: bytes, media_type: bytes) -> Any:
        """The request as `takes`, or an `InputError` that names its first fault."""
        is_post = self.method == "POST"
        if is_post and query:
            raise InputError("A POST takes its parameters in the body, not in the query.")
        given = _json_in(body, media_type) if is_post else self._parameters_in(query.decode(errors="replace"))
        try:
            return self._validate(given)
        except ValidationError as error:
            raise InputError(first_fault(error, "body" if is_post else "query")) from None

    def _parameters_in(self, query: str) -> dict[str, Any]:
        """A repeated parameter gives a list, which validation refuses where one value is due."""
        if query.count("&") >= _MOST_PARAMETERS:
            raise InputError(f"A query may have at most {_MOST_PARAMETERS:,} parameters.")
        given: dict[str, list[str]] = {}
        for part in filter(None, query.split("&")):  # `parse_qs` alone takes a tenth of a quick request
            name, _, value = part.partition("=")
            if "%" in part or "+" in part:
                name, value = unquote_plus(name), unquote_plus(value)
            given.setdefault(name, []).append(value)
        return {
            name: some if name in self._lists or len(some) > 1 else some[0] for name, some in given.items()
        }

    @cached_property
    def _validate(self) -> Callable[[Any], Any]:
        return TypeAdapter(self.takes).validator.validate_python

    @cached_property
    def _lists(self) -> set[str]:
        return {name for name, one in self.takes.model_fields.items() if get_origin(one.annotation) is list}


def _json_in(body: bytes, media_type: bytes) -> Any:
    if not body:
        return {}
    if media_type.partition(b";")[0].strip().lower() != b"application/json":
        raise InputError("Send the body as JSON, with the header Content-Type: application/json.")
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        raise InputError(f"The body is not JSON: {error}.") from None
