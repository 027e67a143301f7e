"""The options that choose a metric and a recommender."""

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

from click import UsageError

from nearkin.cli.options import Info, Source
from nearkin.cli.parameters import Option
from nearkin.core.errors import InputError

if TYPE_CHECKING:
    from nearkin.recommenders import Recommender

Count = Annotated[int, Option("-n", min=1, metavar="N", help="How long each list is.")]
Feedback = Annotated[
    Literal["stars", "counts", "clicks"] | None, Option(help="What the values mean, if they do not show it.")
]
Threads = Annotated[int | None, Option(min=1, metavar="N", help="By default, one for each core.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler, such as tcp://host:8786.")
]
Budget = Annotated[
    str | None,
    Option(metavar="SIZE", help="The most working memory, such as 2GB. By default, most of what is free."),
]
_MODELS = (
    "item-knn, user-knn, graph-filter, ease, next-item, buy-again, trending, popular, content-knn, "
    "demographic-knn, rating-knn, baseline, slope-one, hybrid"
)


@dataclass(frozen=True)
class MetricOptions:
    """How rows are compared."""

    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Such as pearson or minkowski:p=3 (see nearkin metrics), or your own module:name.",
        ),
    ] = None
    min_overlap: Annotated[
        int | None, Option(min=0, metavar="N", help="The fewest shared ratings in a match.")
    ] = None
    shrink: Annotated[
        float | None, Option(min=0, metavar="X", help="Multiply scores by overlap / (overlap + X).")
    ] = None
    min_score: Annotated[float | None, Option(metavar="X", help="The lowest score of a match.")] = None
    normalize: Annotated[
        str | None, Option(metavar="STEPS", help="Transform the ratings first, such as center or log,bm25.")
    ] = None
    threads: Threads = None

    @cached_property
    def given(self) -> dict[str, Any]:
        """The settings that the user gave, with their own code imported."""
        settings = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return {name: _own_code(value) for name, value in settings.items() if value is not None}


@contextmanager
def client_of(scheduler: str | None) -> Iterator[Any]:
    """The Dask client that `--scheduler` asks for, or None."""
    if scheduler is None:
        yield None
        return
    from nearkin.scale.cluster import connected

    with connected(scheduler) as client:
        yield client


@dataclass(frozen=True)
class RunOptions:
    """Where large work runs, and in how much memory."""

    memory: Budget = None
    scheduler: Scheduler = None

    @contextmanager
    def opened(self) -> Iterator[dict[str, Any]]:
        """`memory` and `client` as the library takes them. Both are checked before any file is read."""
        from nearkin.core.memory import bytes_in

        memory = bytes_in(self.memory)
        with client_of(self.scheduler) as client:
            yield {"memory": memory, "client": client}


@dataclass(frozen=True)
class Fitting:
    """Which recommender to fit."""

    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help=f"One of {_MODELS}; with settings, as in item-knn:k=50. a+b blends and a/b falls back.",
        ),
    ] = None
    feedback: Feedback = None

    def fitted(
        self,
        source: Source,
        tables: Info,
        metric_options: MetricOptions,
        default: str = "item-knn",
        **resources: Any,
    ) -> "Recommender":
        """The model that SOURCE holds, or one fitted on the ratings in it."""
        from nearkin.recommenders import by_name

        if (saved := saved_model(source, tables, metric_options)) is not None:
            fixed = [
                name
                for name, value in metric_options.given.items()
                if value != saved.settings.get(name) and name != "threads"
            ]
            for name in [*fixed, *(name for name in ("model", "feedback") if getattr(self, name))]:
                raise InputError(
                    f"--{name.replace('_', '-')} cannot change a saved model. Fit a new one from the ratings."
                )
            return saved
        model = by_name(self.model or default, **metric_options.given)
        return model.fit(
            source.read(feedback=self.feedback),
            tables.items,
            tables.users,
            feedback=self.feedback,
            **resources,
        )


def saved_model(source: Source, tables: Info, metric_options: MetricOptions) -> "Recommender | None":
    """None if SOURCE is not a model file. Tables given now add to those in the file."""
    from nearkin.storage.model_file import is_model

    if not is_model(source.path):
        return None
    from nearkin.recommenders.saving import load_offering

    model: Recommender = load_offering(source.path, metric_options.given)
    return (
        model
        if tables.items is None and tables.users is None
        else model.with_info(tables.items, tables.users)
    )


def _own_code(value: Any) -> Any:
    """The object that `module:name` names. A built-in's settings differ by their `=`."""
    module, colon, name = value.partition(":") if isinstance(value, str) else ("", "", "")
    if not colon or not name.isidentifier():
        return value
    folder, module = os.path.split(module.removesuffix(".py"))
    sys.path.insert(0, os.path.abspath(folder))
    try:
        return getattr(importlib.import_module(module), name)
    except Exception as error:
        raise InputError(f"Cannot load {value!r}: {type(error).__name__}: {error}.") from error


def only_one(**choices: object) -> None:
    """Refuse unless exactly one of some options was given."""
    if sum(choice is not None and choice is not False for choice in choices.values()) != 1:
        raise UsageError(
            f"Give exactly one of {', '.join('--' + name.replace('_', '-') for name in choices)}."
        )
