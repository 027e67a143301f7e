"""`nearkin tune`."""

from typing import Annotated, Literal

from typer import Option

from nearkin.cli.choices import Count, Feedback, Scheduler, Threads, client_of
from nearkin.cli.console import say
from nearkin.cli.evaluate import Like, Seed, Split
from nearkin.cli.options import Info, Source
from nearkin.cli.output import ModelOutput, Output
from nearkin.core.errors import import_extra

_SHOWN = 10


def tune(
    source: Source,
    tables: Info,
    saved: ModelOutput,
    n: Count = 10,
    measure: Annotated[
        Literal["ndcg", "recall", "precision", "map", "mrr", "hit_rate", "rmse", "mae"],
        Option(help="What the winner is best at."),
    ] = "ndcg",
    trials: Annotated[int | None, Option(min=1, metavar="N", help="How many models to try.")] = None,
    seconds: Annotated[
        float | None, Option(min=0, metavar="X", help="Start no trial after so long. By default 280.")
    ] = None,
    split: Split = None,
    like: Like = None,
    feedback: Feedback = None,
    seed: Seed = 0,
    format: Annotated[
        Literal["table", "csv", "json"], Option(help="Of the leaderboard. A table shows the top ten.")
    ] = "table",
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the best recommender for these ratings, and save it fitted on all of them."""
    from nearkin import evaluation
    from nearkin.evaluation.tuning.validation import usual_split

    import_extra("optuna", "tune")
    ratings, items, users = source.read(), tables.items, tables.users
    split = split or usual_split(ratings, seed)
    say(f"Split: {split}.")
    with client_of(scheduler) as client:
        found = evaluation.tune(
            ratings,
            n,
            measure=measure,
            trials=trials,
            seconds=seconds,
            seed=seed,
            split=split,
            like=like,
            feedback=feedback,
            threads=threads,
            client=client,
        )
    # Saved first, so that a reader who leaves early, such as head, does not cost the search.
    found.best.fit(ratings, items, users, feedback=feedback).save(saved.output_file)
    Output(format).write(found.to_arrow()[: _SHOWN if format == "table" else None])
    say(f"Saved {found.leaderboard[0].model}, fitted on all the ratings, in {saved.output_file}.")
