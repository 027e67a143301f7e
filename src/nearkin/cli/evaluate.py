"""`nearkin evaluate`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from nearkin.cli.choices import Budget, Count, Feedback, Threads
from nearkin.cli.console import say
from nearkin.cli.options import Info, Source
from nearkin.cli.output import Output
from nearkin.cli.parameters import Option
from nearkin.core.errors import InputError, import_extra

if TYPE_CHECKING:
    from nearkin.data.ratings import Ratings
    from nearkin.evaluation import Comparison
    from nearkin.evaluation.running import Entrant

_MANY_COLD = 0.5
_MANY_REPEATS = 0.1

Split = Annotated[
    Literal["time", "last", "random", "users", "items"] | None,
    Option(help="What to hold out. By default a cut in time, if that can tell models apart."),
]
Seen = Annotated[
    Literal["exclude", "allow", "only"], Option(help="Whether items that a user already had can be hits.")
]
Goal = Annotated[
    Literal["all", "next-item", "next-basket"] | None,
    Option(help="What a list has to find. By default all later items, and for visits the next item."),
]
Like = Annotated[float | None, Option(metavar="RATING", help="The lowest rating that is a hit.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="For the split and all else that is random.")]


@dataclass(frozen=True)
class Holdout:
    """Which events are tested."""

    test: Annotated[
        Path | None, Option(metavar="FILE", help="Test on this file, and train on all of SOURCE.")
    ] = None
    split: Split = None
    test_size: Annotated[
        float | None, Option(metavar="NUMBER", help="The share to hold out (0.2), or a number per user.")
    ] = None
    at: Annotated[
        list[str] | None,
        Option(metavar="TIME", help="Cut in time here, such as 2024-03-01. Can be repeated."),
    ] = None
    folds: Annotated[int | None, Option(min=2, metavar="K", help="Pool the results of K splits.")] = None
    seed: Seed = 0

    def __post_init__(self) -> None:
        if self.test is not None and (self.split, self.test_size, self.at or None, self.folds) != (None,) * 4:
            raise InputError(
                "With --test, there is nothing to cut for --split, --test-size, --at or --folds."
            )
        if self.split == "last" and self.folds:
            raise InputError("A user has only one last event, so --split last cannot make --folds.")

    def halves(self, read: "Callable[..., Ratings]") -> "Iterator[tuple[Ratings, Ratings]]":
        """The (train, test) of each fold. `read` reads SOURCE, or the file that it is given."""
        from nearkin.evaluation.defaults import usual_split
        from nearkin.evaluation.splits import DEFAULT_SHARE, k_fold, split

        ratings = read()
        if self.test is not None:
            return iter([(ratings, read(self.test))])
        size, method = _whole_or_share(self.test_size), self.split or ("time" if self.at else None)
        if method is None:
            *usual, method = usual_split(ratings, DEFAULT_SHARE if size is None else size, self.seed)
            if method == "last" and ratings.times is not None and (size or 0) < 1 and not self.folds:
                say("A cut in time would leave too few users with a past to tell models apart.")
            if not self.folds:
                return iter([(usual[0], usual[1])])
        if self.folds or self.at:
            # Where few users are on both sides of a cut in time, folds are dealt at random.
            dealt: Any = "random" if method == "last" and not self.at else method
            return k_fold(ratings, self.folds, self.seed, method=dealt, test=size, at=self.at or None)
        return iter([split(ratings, method, size, self.seed)])


def evaluate(
    source: Source,
    holdout: Holdout,
    tables: Info,
    output: Output,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Such as item-knn:k=50. Can be repeated. By default those that suit the data.",
        ),
    ] = None,
    lists_file: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Lists made elsewhere: user, item, and rank or score. Can be repeated."),
    ] = None,
    n: Count = 10,
    seen: Seen = "exclude",
    goal: Goal = None,
    given: Annotated[
        float | None,
        Option(metavar="NUMBER", help="Show the models so many of each user's test events, or this share."),
    ] = None,
    like: Like = None,
    feedback: Feedback = None,
    fill: Annotated[bool, Option(help="Top up short lists with popular items.")] = True,
    lists: Annotated[bool, Option(help="Measure top-n lists, or only predicted ratings.")] = True,
    report: Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML page with plots.")] = None,
    threads: Threads = None,
    memory: Budget = None,
) -> None:
    """Compare recommenders on held-out data, and name the winner."""
    from nearkin.core.resources import Resources
    from nearkin.evaluation import Truth, defaults, pool
    from nearkin.evaluation.asking import Fitter
    from nearkin.evaluation.running import compared
    from nearkin.recommenders import by_name

    if report is not None:
        _check_report(report, output)
    if lists_file and holdout.test is None and len(holdout.at or ()) != 1:
        raise InputError(
            "--lists-file needs the split that its lists were made for: give --test, or one --at."
        )
    models: dict[str, Entrant] = {
        name: by_name(name) for name in model or (() if lists else defaults.PREDICTORS)
    }
    theirs = _lists_in(lists_file or ())
    fitter = Fitter.of(tables.items, tables.users, Resources.of(threads, memory))

    folds = []
    for train, test in holdout.halves(partial(source.read, feedback=feedback)):
        goal = goal or (defaults.usual_goal(train, test) if lists and not theirs and not given else "all")
        shown = defaults.usual_given(holdout.split, goal, tables.users) if given is None and lists else given
        truth = Truth(
            train,
            test,
            like,
            feedback,
            seen=seen,
            goal=goal,
            given=_whole_or_share(shown) or 0,
            seed=holdout.seed,
        )
        models = models or {name: name for name in defaults.suited_models(truth, tables.items, tables.users)}
        folds.append(compared(models | theirs, truth, n, fill, lists, fitter))
    comparison = pool(folds)

    others = len(source.paths) - 1
    name = None if str(source.path) == "-" else source.path.name + f" and {others:,} more" * (others > 0)
    if report is not None:  # first, since a reader of the output may leave early
        comparison.save_report(report, tables.items, data_name=name)
    _show(comparison, name, output)
    for hint in _hints(comparison):
        say(hint)
    if report is not None:
        say(f"Wrote {report}.")


def _whole_or_share(number: float | None) -> float | None:
    return int(number) if number is not None and float(number).is_integer() else number


def _check_report(report: Path, output: Output) -> None:
    """Find what would stop the report before the long work, not after it."""
    if str(report) == "-" or (output.path is not None and output.path.resolve() == report.resolve()):
        raise InputError("--report needs a file of its own.")
    import_extra("matplotlib", "report")


def _lists_in(paths: Iterable[Path]) -> "dict[str, Entrant]":
    from nearkin.reading.files import file_table

    return {str(path): file_table(path) for path in paths}


def _show(comparison: "Comparison", name: str | None, output: Output) -> None:
    """People get the summary and short tables. Programs get one table, with the summary on standard error."""
    if output.chosen_format == "table" and output.path is None:
        print(comparison.to_text(name))
        return
    for sentence in comparison.summary(name):
        say(sentence)
    output.write(comparison.to_arrow())


def _hints(comparison: "Comparison") -> Iterator[str]:
    best = comparison[comparison.winner]
    truth = best.truth
    if comparison.baseline is None:
        return
    if truth.seen == "exclude" and truth.cases.repeat_share >= _MANY_REPEATS:
        yield "These users come back for the same items. To count those as hits, add --seen allow."
    if truth.new_item_share == 1 and not best["ndcg"]:
        yield "Every test item is new. Only content-knn can list those, from a table given with --item-info."
    if best["cold_users"] > _MANY_COLD and truth.goal == "all" and not truth.given:
        yield "Cold users get much the same list from every model. To tell models apart, add --given 0.5."
