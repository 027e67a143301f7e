"""`nearkin tune`."""

from typing import Annotated, Literal

from nearkin.cli.choices import Budget, Count, Feedback, Scheduler, Threads, client_of
from nearkin.cli.console import say
from nearkin.cli.evaluate import Goal, Like, Seed, Seen, Split
from nearkin.cli.options import Info, Source
from nearkin.cli.output import ModelOutput, Output
from nearkin.cli.parameters import Option
from nearkin.core.errors import import_extra

_SHOWN = 10


def tune(
    source: Source,
    tables: Info,
    saved: ModelOutput,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="Search this model, and keep the settings that it names. Can be repeated."
        ),
    ] = None,
    n: Count = 10,
    measure: Annotated[
        Literal["ndcg", "recall", "precision", "map", "mrr", "hit_rate", "rmse", "mae"],
        Option(help="What the winner is best at."),
    ] = "ndcg",
    seen: Seen = "exclude",
    goal: Goal = None,
    split: Split = None,
    trials: Annotated[int | None, Option(min=1, metavar="N", help="The most models to try.")] = None,
    seconds: Annotated[
        float | None, Option(min=0, metavar="X", help="Start no trial after so long. By default 280.")
    ] = None,
    patience: Annotated[
        int,
        Option(min=1, metavar="N", help="Give up a group of settings after so many trials without a gain."),
    ] = 12,
    like: Like = None,
    feedback: Feedback = None,
    seed: Seed = 0,
    format: Annotated[
        Literal["table", "csv", "json"], Option(help="Of the leaderboard. A table shows the top ten.")
    ] = "table",
    threads: Threads = None,
    memory: Budget = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the best recommender for this data, and save it fitted on all of it."""
    from nearkin import evaluation
    from nearkin.core.resources import Resources
    from nearkin.data.ratings import Ratings
    from nearkin.recommenders.model import Data

    import_extra("optuna", "tune")
    # A saved model's ratings are not read afresh, so the kind of feedback is named again.
    ratings = Ratings(source.read(feedback=feedback), feedback=feedback)
    items, users = tables.items, tables.users
    with client_of(scheduler) as client:
        found = evaluation.tune(
            ratings,
            n,
            models=model or None,
            measure=measure,
            seen=seen,
            goal=goal,
            split=split,
            trials=trials,
            seconds=seconds,
            patience=patience,
            seed=seed,
            like=like,
            item_info=items,
            user_info=users,
            threads=threads,
            memory=memory,
            client=client,
        )
    # Saved first, so that a reader who leaves early, such as head, does not cost the search.
    winner = found.best.trained_on(Data(ratings, items, users, None), Resources.of(threads, memory))
    winner.save(saved.output_file)
    for sentence in found.summary:
        say(sentence)
    Output(format).write(found.to_arrow()[: _SHOWN if format == "table" else None])
    say(f"Saved the winner, fitted on all the data, in {saved.output_file}.")
    if seen != winner.default_seen:
        say(f"It was tuned for --seen {seen}, so ask for its lists with that.")
