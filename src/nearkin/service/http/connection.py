"""A connection as uvicorn serves it, with limits on a request that never ends, and with no upgrades."""

import asyncio
from time import monotonic
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

SECONDS_TO_ARRIVE = 10.0
"""For a request's head, and then for each further `_BYTES_THAT_EARN_TIME` of its body."""

_BYTES_THAT_EARN_TIME = 2**16
_MOST_HEAD_BYTES = 2**17


class Connection(HttpToolsProtocol):
    _due: float | None = None
    """By when more must have arrived. None between requests, where uvicorn's own timeout holds."""
    _head_bytes: int | None = 0
    """How much has arrived of a head that is not yet whole."""
    _body_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._due = monotonic() + SECONDS_TO_ARRIVE
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        if self._due is None:
            self._due = monotonic() + SECONDS_TO_ARRIVE
        while data:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as offer:
                if self.parser.get_method() == b"CONNECT":
                    return self.send_400_response("This is no proxy.")
                data = self._declined() + data[offer.args[0] :]
            except httptools.HttpParserError:
                return self.send_400_response("Invalid HTTP request received.")
        if self._head_bytes is not None:
            if self._head_bytes > _MOST_HEAD_BYTES:
                self.send_400_response("The request's head is too large.")
            self._head_bytes += len(data)
        return None

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._due, self._head_bytes, self._body_bytes = monotonic() + SECONDS_TO_ARRIVE, 0, 0

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._body_bytes += len(body)
        if self._body_bytes >= _BYTES_THAT_EARN_TIME:
            self._due, self._body_bytes = monotonic() + SECONDS_TO_ARRIVE, 0

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if self.cycle is None or not self.cycle.response_complete:  # or else no reply restarts the timeout
            self._due = None

    def _should_upgrade(self) -> bool:
        """Keeps uvicorn from answering a request that offers an upgrade, since httptools drops its body."""
        return True

    def _declined(self) -> bytes:
        """The last head without its offer of an upgrade, for a new parser."""
        line = b"%s %s HTTP/1.1" % (self.parser.get_method(), self.url)
        fields = [b"%s: %s" % field for field in self.headers if field[0] != b"upgrade"]
        self.parser: Any = httptools.HttpRequestParser(self)
        return b"\r\n".join([line, *fields, b"\r\n"])

    def _watch(self) -> None:
        is_answering = (
            self.cycle is not None and not self.cycle.response_complete and not self.cycle.more_body
        )
        if self._due is not None and monotonic() > self._due and not (is_answering or self.pipeline):
            self.transport.abort()
        else:
            self._timer = self.loop.call_later(SECONDS_TO_ARRIVE / 10, self._watch)
