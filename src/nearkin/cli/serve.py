"""`nearkin serve`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from nearkin.cli.choices import Fitting, Likeness
from nearkin.cli.options import Info, Source
from nearkin.core.errors import import_extra


def serve(
    source: Source,
    fitting: Fitting,
    likeness: Likeness,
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
        Path | None, Option(metavar="FOLDER", help="Where new ratings are kept. By default SOURCE.live.")
    ] = None,
    rebase: Annotated[bool, Option("--rebase", help="Apply the log to a SOURCE that has changed.")] = False,
    snapshot_every: Annotated[
        int, Option(min=1, metavar="N", help="Fold the log into the snapshot after so many changes.")
    ] = 50_000,
) -> None:
    """Answer over HTTP, take new ratings, and show a page to explore. SOURCE may be a saved model."""
    for module in ("fastapi", "uvicorn"):
        import_extra(module, "serve")
    from nearkin.service import running
    from nearkin.service.answers import Answers
    from nearkin.service.store import folder_beside
    from nearkin.storage.model_file import is_model

    def fit() -> tuple[Any, Answers]:
        model = fitting.fitted(source, tables, likeness)
        return model, Answers(model, likeness.given, is_model(source.path))

    running.check_access(host, token)
    path = source.path.expanduser()
    naming = {"user": source.user_column, "item": source.item_column, "sheet": source.sheet}
    reading = ",".join(f"{name}={value}" for name, value in naming.items() if value is not None)
    live, answers = running.opened(path, reading, log or folder_beside(path), snapshot_every, rebase, fit)
    running.serve(live, answers, host, port, token)
