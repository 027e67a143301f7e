"""`nearkin recommend`."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from nearkin.cli.choices import Fitting, MetricOptions, RunOptions, only_one
from nearkin.cli.console import say
from nearkin.cli.options import Info, Source
from nearkin.cli.output import Output
from nearkin.cli.parameters import Option
from nearkin.core import errors
from nearkin.core.errors import InputError, UnknownIdError

if TYPE_CHECKING:
    import pyarrow as pa

    from nearkin.core.ids import Ids
    from nearkin.data.results import Results
    from nearkin.recommenders import Reason, Recommendation, Recommender

_REASONS_SHOWN = 3


def _items(help: str) -> Any:
    return Option(metavar="ITEM...", help=help)


@dataclass(frozen=True)
class Shaping:
    """What a list may hold."""

    n: Annotated[
        int | None,
        Option("-n", min=1, metavar="N", help="How long each list is: 10, or 100 for an audience."),
    ] = None
    seen: Annotated[
        Literal["exclude", "allow", "only"] | None,
        Option(help="What to do with a user's own items. Only buy-again allows them by default."),
    ] = None
    exclude: Annotated[list[str] | None, _items("Leave these items out; with --audience, these users.")] = (
        None
    )
    only: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table of the only items allowed, such as the stock."),
    ] = None
    only_pairs: Annotated[
        Path | None, Option(metavar="FILE", help="A file of users and the only items allowed to each.")
    ] = None
    where: Annotated[
        list[str] | None,
        Option(
            metavar="CONDITION", help="On the item table, such as genre=Drama or 'price<5'. Can be repeated."
        ),
    ] = None
    cap: Annotated[
        list[str] | None, Option(metavar="COLUMN=N", help="At most N items of one value of a column.")
    ] = None
    diversity: Annotated[
        float, Option(min=0, max=1, metavar="X", help="From 0 to 1: how varied a list is.")
    ] = 0.0
    fill: Annotated[bool, Option(help="Top up short lists with popular items.")] = True

    def options(self, source: Source) -> dict[str, Any]:
        """The arguments of `recommend` that these stand for."""
        from nearkin.data.ratings import Ratings
        from nearkin.ranking.filtering.item_columns import where_from

        only: object = None if self.only is None else _items_in(self.only)
        if self.only_pairs is not None:
            _refuse("with --only-pairs", only=only)
            only = Ratings(source.read_pairs(self.only_pairs, beside_ratings=True), duplicates="latest")
        cap = {
            name: int(most) if most.isdecimal() else most for name, most in _settings("cap", self.cap).items()
        }
        filters = {"exclude": self.exclude, "only": only, "where": where_from(self.where or []), "cap": cap}
        return {
            "n": self.n or 10,
            "seen": self.seen,
            "diversity": self.diversity,
            "fill": self.fill,
            **filters,
        }

    def refuse_all_but(self, allowed: tuple[str, ...], situation: str) -> None:
        """Refuse the options that would have no effect."""
        for name, value in vars(self).items():
            if name not in allowed and value not in (getattr(Shaping, name), []):
                raise InputError(errors.Option(name, value is not False), f" has no effect {situation}.")


def recommend(
    source: Source,
    fitting: Fitting,
    metric_options: MetricOptions,
    tables: Info,
    run_options: RunOptions,
    output: Output,
    shaping: Shaping,
    user: Annotated[str | None, Option(metavar="ID", help="Recommend to this user.")] = None,
    liked: Annotated[list[str] | None, _items("Recommend to someone who liked these, oldest first.")] = None,
    history: Annotated[
        Path | None, Option(metavar="FILE", help="Recommend to the one person whose ratings these are.")
    ] = None,
    all_users: Annotated[bool, Option("--all-users", help="Recommend to every user.")] = False,
    audience: Annotated[
        str | None, Option(metavar="ITEM", help="List the users to tell about this item.")
    ] = None,
    recent: Annotated[
        list[str] | None, _items("Items that follow the history, such as this visit's.")
    ] = None,
    profile: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Describe a new user, for demographic-knn. Can be repeated."),
    ] = None,
    rank: Annotated[list[str] | None, _items("Put just these items in order; all come back.")] = None,
    explain: Annotated[bool, Option("--explain", help="Say what is behind each score.")] = False,
    unknown: Annotated[Literal["error", "popular"], Option(help="What an unknown user gets.")] = "error",
) -> None:
    """Recommend items to one user, to a visitor or to everyone. SOURCE may be a saved model."""
    from nearkin.storage.model_file import is_model

    if (user, liked, history, audience) != (None,) * 4 or all_users or not (recent or profile):
        only_one(user=user, liked=liked, history=history, all_users=all_users, audience=audience)
    if all_users or audience is not None:
        _refuse("on more than one user", explain=explain, recent=recent, profile=profile, rank=rank)
    if user is None:
        _refuse("without --user", unknown=unknown != "error")
    if audience is not None:
        shaping.refuse_all_but(("n", "seen", "exclude", "only"), "with --audience")
    if rank:
        shaping.refuse_all_but((), "with --rank")
    if not all_users and is_model(source.path):
        _refuse("on one list from a saved model", memory=run_options.memory, scheduler=run_options.scheduler)

    options, described = shaping.options(source), _settings("profile", profile) or None
    with run_options.opened() as running:
        model = fitting.fitted(source, tables, metric_options, **running)
        if audience is None:
            options["exclude"] = _items_named(model, shaping.exclude)
        if all_users:
            blocks = model.recommend_blocks(threads=metric_options.threads, **running, **options)
            return output.write(
                _noting_none(blocks, shaping), {"user": model.user_info, "item": model.item_titles}
            )
    if audience is not None:
        chosen = {name: options[name] for name in ("seen", "exclude", "only")}
        users = model.audience(
            _item(model, audience), shaping.n or 100, threads=metric_options.threads, **chosen
        )
        if not users:
            say(f"No audience: the model has no evidence that any of these users would want {audience!r}.")
        return output.write(_table(users, model.ratings.user_ids), {"id": model.user_info})

    who: dict[str, Any] = {
        "history": _items_named(model, liked) if history is None else _history_in(history, model),
        "recent": _items_named(model, recent),
        "profile": described,
    }
    seen: Any
    if rank:
        found, seen = (
            model.rank(user, [_item_or_text(model, text) for text in rank], unknown=unknown, **who),
            "allow",
        )
    else:
        found, seen = model.recommend(user, unknown=unknown, **who, **options), shaping.seen
    table = _table(found, model.ratings.item_ids)
    if explain:
        table = table.append_column("because", _because(model, found, user, who, seen, output.chosen_format))
    if not found:
        say(_why_empty(shaping))
    return output.write(table, {"id": model.item_titles})


def _refuse(situation: str, **options: object) -> None:
    """Refuse the first of some options that was given."""
    for name, value in options.items():
        if value:
            raise InputError(errors.Option(name), f" has no effect {situation}.")


def _item(model: "Recommender", text: str) -> Any:
    """The item that has this id, or clearly this title."""
    from nearkin.features.titles import resolve

    ratings = model.ratings
    item = resolve(text, ratings.item_ids, model.item_titles, ratings.matrix.column_sizes)
    if text not in ratings.item_ids:
        say(f"Taking {text!r} for item {item!r}.")
    return item


def _item_or_text(model: "Recommender", text: Any) -> Any:
    """As `_item`, but text that names no item stays as it is, for the library to deal with."""
    if not isinstance(text, str) or text in model.ratings.item_ids or model.item_titles is None:
        return text
    try:
        return _item(model, text)
    except UnknownIdError:
        return text


def _items_named(model: "Recommender", texts: list[str] | None) -> list[Any] | None:
    """The items that an option gives by id or by title."""
    return [_item_or_text(model, text) for text in texts] if texts else None


def _history_in(path: Path, model: "Recommender") -> Any:
    """One person's ratings from a file, whose items are ids or titles."""
    from nearkin.cli.options import Reading
    from nearkin.ranking.queries.histories import events_of_one

    events = events_of_one(Reading().read(path), "history")
    if isinstance(events, list):
        return [(_item_or_text(model, item), value) for item, value in events]
    return {_item_or_text(model, item): value for item, value in events.items()}


def _items_in(path: Path) -> "Ids":
    from nearkin.data.files import read_features

    try:
        return read_features(path).ids
    except InputError as error:
        if not error.options:
            raise
        advice = " Here such options describe --item-info: save this as CSV with one column, item_id."
        raise InputError(*error.args, advice) from error


def _settings(option: str, texts: list[str] | None) -> dict[str, str]:
    """Read the COLUMN=VALUE arguments of an option."""
    settings: dict[str, str] = {}
    for text in texts or ():
        column, equals, value = text.partition("=")
        if not equals or column in settings:
            raise InputError(errors.Option(option), f" takes COLUMN=VALUE, once for a column, not {text!r}.")
        settings[column] = value
    return settings


def _table(found: "Results[Recommendation]", ids: "Ids") -> "pa.Table":
    """A list as Arrow, without titles. Ids are numbers only where all of their kind are."""
    from nearkin.data.results import Results

    table = Results(found, found.record_type).to_arrow()
    return table if ids.are_integers else table.set_column(0, "id", table["id"].cast("large_string"))


def _noting_none(blocks: Iterator["pa.Table"], shaping: Shaping) -> Iterator["pa.Table"]:
    """Pass the blocks on, and say so if all are empty."""
    n_rows = 0
    for block in blocks:
        n_rows += len(block)
        yield block
    if not n_rows:
        say(_why_empty(shaping))


def _why_empty(shaping: Shaping) -> str:
    if shaping.exclude or shaping.only or shaping.only_pairs or shaping.where:
        return "Nothing to recommend: no item that passes the filters is left."
    if shaping.seen == "only" or not shaping.fill:
        return "Nothing to recommend: the history is empty, or the model has no evidence for any item."
    return (
        "Nothing to recommend: every available item is in the history already. "
        "If 0 stands for not rated, add --missing 0. To list seen items too, add --seen allow."
    )


def _because(
    model: "Recommender",
    found: "Results[Recommendation]",
    user: str | None,
    who: dict[str, Any],
    seen: Any,
    format: str,
) -> Any:
    """The reasons for each entry: all of them for programs, and the weightiest few, by name, for people."""
    import pyarrow as pa

    from nearkin.core.arrays import arrow_texts
    from nearkin.ranking.scores.votes import as_records

    if user not in model.ratings:  # a stranger's reasons come from what was given alone
        user, who = None, who | {"history": [] if who["history"] is None else who["history"]}
    with warnings.catch_warnings(
        action="ignore", category=errors.NearkinWarning
    ):  # the list gave them already
        reasons: list[list[Reason]] = [
            model.explain(user, one.id, seen=seen, **who) if one.score else [] for one in found
        ]
    if format not in ("table", "csv", "spreadsheet"):
        return pa.array(as_records(reasons))

    def named(reason: "Reason") -> str:
        info = model.item_titles if reason.kind == "item" else model.user_info
        title = info.titles([reason.id])[0] if info is not None and reason.id is not None else None
        name = title or (reason.kind if reason.id is None else f"{reason.kind} {reason.id}")
        return f"{name} {reason.contribution:+.2g}"

    return arrow_texts(["; ".join(map(named, some[:_REASONS_SHOWN])) for some in reasons])
