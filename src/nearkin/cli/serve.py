"""`nearkin serve`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from nearkin.cli.choices import Fitting, MetricOptions
from nearkin.cli.options import Info, Source
from nearkin.cli.parameters import Option
from nearkin.core.errors import InputError, import_extra


def serve(
    source: Source,
    fitting: Fitting,
    metric_options: MetricOptions,
    tables: Info,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but this machine's own needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option(envvar="NEARKIN_TOKEN", metavar="TEXT", help="What clients must send as a bearer token."),
    ] = None,
    log: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where changes are kept. By default SOURCE.live.")
    ] = None,
    rebase: Annotated[bool, Option("--rebase", help="Apply the log to a SOURCE that has changed.")] = False,
    snapshot_every: Annotated[
        int, Option(min=1, metavar="N", help="Cut the log down to what still counts after so many changes.")
    ] = 50_000,
) -> None:
    """Answer over HTTP, take events and items, and show a page to explore. SOURCE may be a saved model."""
    for module in ("uvicorn", "httptools", "pydantic", "prometheus_client"):
        import_extra(module, "serve")
    from nearkin.service import running
    from nearkin.service.http.guard import check_token
    from nearkin.service.source import Loader

    check_token(host, token)
    if len(source.paths) > 1:
        raise InputError("The server follows one source. To serve several files, name their folder.")
    naming = {"user": source.user_column, "item": source.item_column, "sheet": source.sheet}
    naming |= {"basket": source.basket_column, "layout": source.layout, "names": source.names}
    loader = Loader(
        source.paths[0].expanduser(),
        reading=",".join(f"{name}={value}" for name, value in naming.items() if value is not None),
        fit=lambda: fitting.fitted(source, replace(tables), metric_options),  # a copy reads the tables anew
        names_metric=bool(metric_options.given.keys() - {"threads"}),
    )
    running.serve(running.opened(loader, log, snapshot_every, rebase), host, port, token)
