"""Who may ask."""

import hmac
import ipaddress
from collections.abc import Mapping
from functools import lru_cache

from nearkin.core.errors import InputError, Option
from nearkin.service.http.replies import RefusedError

_SHORTEST_TOKEN = 16


def check_token(host: str, token: str | None) -> None:
    """Refuse to serve other machines without a token, or with one that is weak."""
    if token is None and not _is_loopback(host):
        raise InputError(f"To serve on {host!r}, set a token in NEARKIN_TOKEN or with ", Option("token"), ".")
    if token is not None and (len(token) < _SHORTEST_TOKEN or not all("!" <= sign <= "~" for sign in token)):
        raise InputError(f"A token needs at least {_SHORTEST_TOKEN} ASCII letters, digits or marks.")


def check_site(headers: Mapping[bytes, bytes], path: str, has_token: bool) -> None:
    """Refuse a request that a page of another site made."""
    host, origin = headers.get(b"host", b""), headers.get(b"origin")
    # Another site can point its own name at this machine, but cannot know the token.
    if not has_token and not _names_this_machine(host):
        raise RefusedError(403, "Ask for this server as localhost, or start it with a token.")
    is_foreign = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site") and path != "/"
    if is_foreign or (origin is not None and origin.partition(b"://")[2].lower() != host.lower()):
        raise RefusedError(403, "Pages of other sites may not use this server.")


def check_bearer(headers: Mapping[bytes, bytes], token: bytes) -> None:
    """Refuse a request that lacks the token."""
    scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), token):
        detail = "Send the token in the header Authorization: Bearer TOKEN."
        raise RefusedError(401, detail, {"www-authenticate": "Bearer"})


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@lru_cache(maxsize=16)
def _names_this_machine(header: bytes) -> bool:
    host, colon, port = header.decode("latin-1").rpartition(":")
    return _is_loopback((host if colon and port.isdigit() else host + colon + port).strip("[]"))
