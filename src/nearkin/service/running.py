"""Starting and stopping the server."""

import gc
import signal
import socket
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from nearkin.core.errors import InputError, NearkinWarning
from nearkin.core.progress import report
from nearkin.recommenders import Recommender
from nearkin.service.answers import Answers
from nearkin.service.guard import is_loopback
from nearkin.service.live import Live
from nearkin.service.routes import app_of
from nearkin.service.store import Store, fingerprint_of
from nearkin.service.warming import warm

_SHORTEST_TOKEN = 16


def check_access(host: str, token: str | None) -> None:
    if token is None and not is_loopback(host):
        raise InputError(f"To serve on {host!r}, set a token in NEARKIN_TOKEN or with --token.")
    if token is not None and (len(token) < _SHORTEST_TOKEN or not all("!" <= sign <= "~" for sign in token)):
        raise InputError(f"A token needs at least {_SHORTEST_TOKEN} ASCII letters, digits or marks.")


def opened(
    source: Path,
    reading: str,
    folder: Path,
    fold_every: int,
    rebase: bool,
    fit: Callable[[], tuple[Recommender, Answers]],
) -> tuple[Live, Answers]:
    """The store comes first, so that a refusal needs no fit."""
    fingerprint = fingerprint_of(source, reading)
    store = Store(folder, fold_every)
    try:
        store.check_source(source, fingerprint, rebase)
        model, answers = fit()
        store.check_kind(kind := "clicks" if answers.scale.low == answers.scale.high else "rating values")
        live = Live(model, store, partial(warm, answers))
        store.accept_source(fingerprint, kind)
    except BaseException:
        store.close()
        raise
    return live, answers


def serve(live: Live, answers: Answers, host: str, port: int, token: str | None) -> None:
    warnings.simplefilter("ignore", NearkinWarning)  # they quote requests, and Python remembers each one
    live.start()
    try:
        run(app_of(live, answers, token), host, port)
    finally:
        live.stop()


def run(app: ASGIApp, host: str, port: int) -> None:
    """Until Ctrl-C or SIGTERM. There is no access log, which would keep the ids of forgotten users."""
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"Cannot listen on {shown}:{port}: {error.strerror or error}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # without uvloop, nothing else sets it
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        access_log=False,
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=10,
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again once it has stopped, which by default would skip the clean-up.
    signal.signal(signal.SIGTERM, server.handle_exit)
    gc.freeze()  # a full collection would walk all of Numba's objects while requests wait
    report(f"Serving on http://{shown}:{listener.getsockname()[1]}")
    with listener:
        server.run([listener])
