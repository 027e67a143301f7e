"""`nearkin recommend`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from nearkin.cli.choices import Count, Fitting, Likeness, Resources, only_one
from nearkin.cli.options import Info, Source
from nearkin.cli.output import Output
from nearkin.core.errors import InputError

if TYPE_CHECKING:
    from nearkin.recommenders import Reason, Recommender

_REASONS_SHOWN = 3


def recommend(
    source: Source,
    fitting: Fitting,
    likeness: Likeness,
    tables: Info,
    resources: Resources,
    output: Output,
    user: Annotated[str | None, Option(metavar="ID", help="Recommend to this user.")] = None,
    liked: Annotated[
        list[str] | None, Option(metavar="ITEM...", help="Recommend to someone who liked these items.")
    ] = None,
    all_users: Annotated[bool, Option("--all-users", help="Recommend to every user.")] = False,
    n: Count = 10,
    explain: Annotated[bool, Option("--explain", help="Say what is behind each score.")] = False,
    exclude: Annotated[list[str] | None, Option(metavar="ITEM...", help="Leave these items out.")] = None,
    only: Annotated[
        Path | None, Option(metavar="FILE", help="A table of the only items allowed, such as the stock.")
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Only items with this value in the item table. Can be repeated."),
    ] = None,
    cap: Annotated[
        list[str] | None, Option(metavar="COLUMN=N", help="At most N items of one value of a column.")
    ] = None,
    diversity: Annotated[
        float, Option(min=0, max=1, metavar="X", help="From 0 to 1: how varied a list is.")
    ] = 0.0,
    fill: Annotated[bool, Option(help="Top up short lists with popular items.")] = True,
    unknown: Annotated[Literal["error", "popular"], Option(help="What an unknown user gets.")] = "error",
) -> None:
    """Recommend unseen items to one user, to a basket, or to everyone. SOURCE may be a saved model."""
    from nearkin.recommenders import Recommendation
    from nearkin.search.graph import records_table

    only_one(user=user, liked=liked, all_users=all_users)
    if explain and all_users:
        raise InputError("--explain is for one list: use it with --user or --liked.")
    options: dict[str, Any] = {
        "exclude": exclude,
        "only": None if only is None else _items_in(only),
        "where": _by_column("--where", where),
        "cap": {
            name: int(most[-1]) if most[-1].isdecimal() else most[-1]
            for name, most in _by_column("--cap", cap).items()
        },
        "diversity": diversity,
        "fill": fill,
    }
    with resources.opened() as running:
        model = fitting.fitted(source, tables, likeness, **running)
        if all_users:
            blocks = model.recommend_blocks(n, threads=likeness.threads, **running, **options)
            return output.write(blocks, {"user": model.user_info, "item": model.item_info})
    found = model.recommend(user, n, history=liked, unknown=unknown, **options)
    table = records_table(found, Recommendation, model.ratings.item_ids)
    if explain:
        history = liked and [item for item in liked if item in model.ratings.item_ids]
        is_known = bool(liked) or user in model.ratings
        reasons = [
            model.explain(user, one.id, history=history) if one.score and is_known else [] for one in found
        ]
        table = table.append_column("because", _because(model, reasons, output.chosen_format))
    return output.write(table, {"id": model.item_info})


def _items_in(path: Path) -> Any:
    from nearkin.data.files import read_features

    try:
        return read_features(path).ids
    except InputError as error:
        if "(--" not in str(error):
            raise
        raise InputError(
            f"{error} Here such options describe --item-info: save this as CSV with one column, item_id."
        ) from error


def _by_column(option: str, conditions: list[str] | None) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for condition in conditions or ():
        column, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"{option} takes COLUMN=VALUE, not {condition!r}.")
        values.setdefault(column, []).append(value)
    return values


def _because(model: "Recommender", reasons: list[list["Reason"]], format: str) -> Any:
    """Every reason for programs; the weightiest few, by name, for people."""
    import pyarrow as pa

    from nearkin.core.arrays import arrow_texts
    from nearkin.ranking.scoring import as_records

    if format not in ("table", "csv", "spreadsheet"):
        return pa.array(as_records(reasons))

    def named(reason: "Reason") -> str:
        info = model.item_info if reason.kind == "item" else model.user_info
        title = info.titles([reason.id])[0] if info is not None and reason.id is not None else None
        name = title or (reason.kind if reason.id is None else f"{reason.kind} {reason.id}")
        return f"{name} {reason.contribution:+.2g}"

    return arrow_texts(["; ".join(map(named, some[:_REASONS_SHOWN])) for some in reasons])
