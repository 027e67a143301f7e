"""Starting and stopping the server."""

import gc
import logging
import signal
import socket
import sys
import threading
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn

from nearkin.core.errors import InputError, NearkinError, NearkinWarning
from nearkin.core.progress import report
from nearkin.core.terminal_text import printable
from nearkin.service.http.app import App
from nearkin.service.http.connection import Connection
from nearkin.service.live import Live
from nearkin.service.log.folder import folder_for, link_to
from nearkin.service.log.store import Store
from nearkin.service.routes import ROUTES
from nearkin.service.routes.operating import file_routes
from nearkin.service.routes.service import Service
from nearkin.service.source import Loader

# Each quick request lets go of the interpreter's lock a few times, and would wait 5 ms for it each time.
_SWITCH_SECONDS = 0.0002

logger = logging.getLogger("nearkin.service")


def opened(loader: Loader, folder: Path | None, tidy_every: int, rebase: bool) -> Live:
    """Open the log, which by default lies beside the source, and load the model."""
    if not loader.path.exists():
        raise InputError(f"Cannot serve {str(loader.path)!r}: it is not a file.")
    store = Store(folder or folder_for(loader.path), tidy_every)
    handler = _on_hangup(signal.SIG_IGN)  # a reload that comes too early must not end the server
    try:
        live = Live(loader, store, rebase)
    except BaseException:
        _on_hangup(handler)
        store.close()
        raise
    if folder is None:
        link_to(store.folder, loader.path)
    return live


def serve(live: Live, host: str, port: int, token: str | None) -> None:
    """Answer requests until Ctrl-C or SIGTERM. SIGHUP reloads."""
    warnings.simplefilter("ignore", NearkinWarning)  # they quote requests, and Python remembers each one
    service = Service(live)
    _on_hangup(lambda *_: threading.Thread(target=_reload, args=[service], daemon=True).start())
    live.start()
    try:
        run(App([*ROUTES, *file_routes(ROUTES)], service, token, service.monitor.observe), host, port)
    finally:
        live.stop()


def run(app: Any, host: str, port: int) -> None:
    """Serve an ASGI application. There is no access log, which would keep the ids of forgotten users."""
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"Cannot listen on {shown}:{port}: {error.strerror or error}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # without uvloop, nothing else sets it
    config = uvicorn.Config(
        app,
        http=Connection,
        interface="asgi3",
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
    _allow_many_connections()
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()  # a full collection would walk every module's objects while requests wait
    report(f"Serving on http://{shown}:{listener.getsockname()[1]}")
    with listener:
        server.run([listener])


def _on_hangup(handler: Any) -> Any:
    """Set the handler of SIGHUP, which Windows lacks, and give the old one."""
    return signal.signal(signal.SIGHUP, handler) if hasattr(signal, "SIGHUP") else None


def _reload(service: Service) -> None:
    try:
        counts = service.reload()
    except NearkinError as error:
        logger.error("error: The old model stays. %s", printable(str(error)))
    else:
        logger.warning("Reloaded. Logged events: %(applied)d applied, %(held)d held by the source.", counts)


def _allow_many_connections() -> None:
    """The usual soft limit of 1,024 open files would let as many idle clients shut out all others."""
    with suppress(ImportError, OSError, ValueError):  # Windows has no such limit
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 2**16)), hard))
