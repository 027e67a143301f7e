"""`nearkin info`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from nearkin.cli.options import Info, Source
from nearkin.cli.parameters import Option
from nearkin.core.terminal_text import printable

_BAR_WIDTH = 40
_MERGES = {"latest": "the latest counts", "sum": "they add up", "mean": "their mean counts"}


def info(
    source: Source,
    tables: Info,
    format: Annotated[Literal["table", "json"], Option(help="For people, or for programs.")] = "table",
) -> None:
    """Say what a file of ratings or a saved model holds, and how it was read."""
    from nearkin.data.summary import summary
    from nearkin.storage.model_file import is_model

    ratings = source.read()
    if is_model(source.path):
        facts = {"model": _model_in(source.path)} | summary(ratings)
    else:
        facts = {"read_from": dict(ratings.origins)} | summary(ratings)
    for kind, ids, table in (
        ("item", ratings.item_ids, tables.items),
        ("user", ratings.user_ids, tables.users),
    ):
        if table is not None:
            covered = int((table.ids.positions(ids) >= 0).sum())
            facts[f"{kind}_info"] = {
                "rows": len(table),
                "covered": covered,
                "title": table.title_column,
                "columns": table.table.column_names,
            }
    text = (
        json.dumps(facts, indent=2)
        if format == "json"
        else "\n".join(printable(f"{name:<12}{value}".rstrip()) for name, value in _lines(facts))
    )
    print(text, flush=True)


def _model_in(path: Path) -> str:
    from nearkin.recommenders.saving import NeedsCodeError, load

    try:
        return repr(load(path))
    except NeedsCodeError as error:
        return str(error)


def _event_lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    shares = {"returns": "returns", "guest_events": "by guests"}
    among = " and ".join(f"{facts[name]:,} {words}" for name, words in shares.items() if facts.get(name))
    if facts["events"] != facts["ratings"]:
        yield "Events", f"{facts['events']:,}" + f", with {among}" * bool(among)
    merge = _MERGES[facts["merge"]] if facts["merge"] != "latest" or facts["histogram"] else "they count once"
    yield "Repeats", f"{facts['repeats']:,}; {merge}"
    if "kinds" in facts:
        kinds = (
            f"{kind['count']:,} {name}" + ("" if kind["weight"] is None else f" (weight {kind['weight']:g})")
            for name, kind in facts["kinds"].items()
        )
        yield "Kinds", ", ".join(kinds)
    if "baskets" in facts:
        spread = "{least:,} to {most:,} items each, median {median:g}".format(**facts["per_basket"])
        yield "Baskets", f"{facts['baskets']:,}, with {spread}"


def _lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if "model" in facts:
        yield "Model", facts["model"]
    else:
        plurals = {
            "rating": "counts" if facts["feedback"].startswith("counts") else "ratings",
            "event": "kinds",
        }
        roles = facts["read_from"].items()
        yield "Read", ", ".join(f"{plurals.get(role, f'{role}s')} from {origin}" for role, origin in roles)
    yield "Feedback", facts["feedback"]
    yield "Ratings", f"{facts['ratings']:,}, a density of {100 * facts['density']:.3g}%"
    for kind in ("user", "item"):
        spread = "{least:,} to {most:,} ratings each, median {median:g}".format(**facts[f"per_{kind}"])
        yield f"{kind.title()}s", f"{facts[f'{kind}s']:,}, with {spread}"
    yield from _event_lines(facts)
    if "times" in facts:
        yield "Times", " to ".join(facts["times"])
    head = f"the top tenth of items has {facts['top_tenth_share']:.0%} of the ratings"
    yield "Long tail", f"{head}; {facts['items_rated_once']:,} items have only one"
    for kind in ("item", "user"):
        if table := facts.get(f"{kind}_info"):
            columns = ", ".join(name + " (titles)" * (name == table["title"]) for name in table["columns"])
            yield f"{kind.title()} info", f"covers {table['covered']:,} of the {kind}s with {columns}"
    tallest = max((bar["count"] for bar in facts["histogram"]), default=0)
    labels = [
        " to ".join(dict.fromkeys(f"{round(bar[end], 6):.7g}" for end in ("from", "to")))
        for bar in facts["histogram"]
    ]
    for at, (label, bar) in enumerate(zip(labels, facts["histogram"], strict=True)):
        stroke = "#" * round(_BAR_WIDTH * bar["count"] / tallest)
        yield (
            "" if at else "Histogram",
            f"{label:>{max(map(len, labels))}}  {bar['count']:>{len(f'{tallest:,}')},}  {stroke}",
        )
