"""`nearkin fit`."""

from nearkin.cli.choices import Fitting, MetricOptions, RunOptions
from nearkin.cli.console import say
from nearkin.cli.options import Info, Source
from nearkin.cli.output import ModelOutput


def fit(
    source: Source,
    fitting: Fitting,
    metric_options: MetricOptions,
    tables: Info,
    run_options: RunOptions,
    output: ModelOutput,
) -> None:
    """Fit a recommender, and save it with its ratings and titles in one file."""
    with run_options.opened() as running:
        model = fitting.fitted(source, tables, metric_options, **running)
    model.save(output.output_file)
    say(f"Saved {model.name}, fitted on {model.ratings.n_ratings:,} ratings, in {output.output_file}.")
