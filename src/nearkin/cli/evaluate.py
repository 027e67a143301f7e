"""`nearkin evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from nearkin.cli.choices import Feedback
from nearkin.cli.console import say
from nearkin.cli.options import Info, Source
from nearkin.cli.output import Output
from nearkin.core.errors import InputError, import_extra

if TYPE_CHECKING:
    from nearkin.data.ratings import Ratings
    from nearkin.evaluation import Comparison
    from nearkin.evaluation.splits import Method

_RANKERS = ["item-knn", "user-knn"]
_PREDICTORS = ["rating-knn", "baseline"]
_MANY_COLD = 0.5

Split = Annotated[
    Literal["time", "random", "last"] | None,
    Option(help="How to hold ratings out. By default time where there are times, else random."),
]
Like = Annotated[float | None, Option(metavar="RATING", help="The lowest rating that is a hit.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="For the split and all else that is random.")]


def evaluate(
    source: Source,
    tables: Info,
    output: Output,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help=f"A model such as item-knn:k=50. Can be repeated. By default {' and '.join(_RANKERS)}.",
        ),
    ] = None,
    n: Annotated[int, Option("-n", min=1, metavar="N", help="The length of the lists.")] = 10,
    test: Annotated[
        Path | None, Option(metavar="FILE", help="Test on this file, and train on all of SOURCE.")
    ] = None,
    split: Split = None,
    test_size: Annotated[
        float | None,
        Option(metavar="NUMBER", help="The share to hold out (0.2), or a number of ratings per user."),
    ] = None,
    like: Like = None,
    feedback: Feedback = None,
    fill: Annotated[bool, Option(help="Top up short lists with popular items.")] = True,
    lists: Annotated[bool, Option(help="Measure top-n lists, or only predicted ratings.")] = True,
    seed: Seed = 0,
    report: Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML page with plots.")] = None,
) -> None:
    """Compare recommenders on held-out ratings, and say which beat popular items."""
    from nearkin.evaluation import compare
    from nearkin.recommenders import by_name

    if test is not None and (split is not None or test_size is not None):
        raise InputError("--test gives the test ratings, so --split and --test-size have nothing to cut.")
    if report is not None:
        _check_report(report, output)
    models = {name: by_name(name) for name in model or (_RANKERS if lists else _PREDICTORS)}
    info: dict[str, Any] = {"item_info": tables.items, "user_info": tables.users, "feedback": feedback}
    ratings = source.read()
    halves = _split(ratings, split, test_size, seed) if test is None else (ratings, source.read(test))
    comparison = compare(models, *halves, n, like=like, fill=fill, lists=lists, seed=seed, **info)

    say(comparison.describe())
    if lists and test is None and next(iter(comparison.values()))["cold_users"] > _MANY_COLD:
        say("Cold users get popular items from every model. To compare on known users, try --split last.")
    output.write(_for_people(comparison) if output.chosen_format == "table" else comparison.to_arrow())
    if report is not None:
        comparison.save_report(report, tables.items)
        say(f"Wrote {report}.")


def _check_report(report: Path, output: Output) -> None:
    """Find what would stop the report before the long work, not after it."""
    if str(report) == "-" or (output.path is not None and output.path.resolve() == report.resolve()):
        raise InputError("--report needs a file of its own.")
    import_extra("matplotlib", "report")


def _split(
    ratings: "Ratings", method: "Method | None", size: float | None, seed: int
) -> tuple["Ratings", "Ratings"]:
    from nearkin.evaluation.splits import split, usual_method

    method = method or usual_method(ratings)
    size = int(size) if size is not None and size.is_integer() else size
    halves = split(ratings, method, size, seed)
    say(f"Split: {method}.")
    return halves


def _for_people(comparison: "Comparison") -> Any:
    """A column for each model, since the measures would not fit across a terminal."""
    import pyarrow as pa

    from nearkin.core.arrays import arrow_texts

    rows = comparison.cells()
    names = ["measure", *comparison]
    return pa.Table.from_arrays([arrow_texts(row[1:]) for row in rows], names)
