"""`nearkin update`."""

from pathlib import Path
from typing import Annotated

from nearkin.cli.choices import MetricOptions
from nearkin.cli.console import say
from nearkin.cli.options import Reading
from nearkin.cli.output import ModelOutput
from nearkin.cli.parameters import Argument, Option
from nearkin.core.errors import InputError
from nearkin.storage.atomic import locked


def update(
    model_file: Annotated[Path, Argument(metavar="MODEL", help="A saved model.")],
    reading: Reading,
    new_ratings: Annotated[
        list[Path] | None, Argument(metavar="[NEW_RATINGS]...", help="Files of events or ratings to add.")
    ] = None,
    remove: Annotated[Path | None, Option(metavar="FILE", help="Pairs of user and item to remove.")] = None,
    forget: Annotated[
        list[str] | None, Option(metavar="USER", help="A user to erase. Can be repeated.")
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="MODULE:NAME", help="Your own metric, if the model has one.")
    ] = None,
    normalize: Annotated[
        str | None, Option(metavar="MODULE:NAME", help="Your own normalizer, likewise.")
    ] = None,
    output_file: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Save here, and leave MODEL as it is.")
    ] = None,
) -> None:
    """Add, change or remove ratings in a saved model. The result equals a new fit."""
    from nearkin.recommenders import load

    if not new_ratings and remove is None and not forget:
        raise InputError("Give NEW_RATINGS, --remove or --forget.")
    target = model_file if output_file is None else ModelOutput(output_file).output_file
    own_code = MetricOptions(metric=metric, normalize=normalize).given
    for name in [name for name, code in own_code.items() if isinstance(code, str)]:
        raise InputError(f"--{name} takes your own MODULE:NAME. It cannot change a saved model.")
    if not new_ratings and remove is None:
        reading.refuse_all_but((), "an update without a file")
    added = reading.columns(*new_ratings) if new_ratings else None
    removed = remove and reading.read_pairs(remove, beside_ratings=added is not None)
    with locked(target):
        model = load(model_file, **own_code)
        before, scale = model.ratings, model.feedback
        if reading.weights is not None or reading.duplicates not in (None, model.ratings.rules.merge):
            option = "--duplicates" if reading.weights is None else "--weights"
            raise InputError(f"{option} cannot change how a saved model merges events. Fit a new one.")
        if added is not None or removed is not None:
            model = model.updated(add=added, remove=removed)
        for user in dict.fromkeys(forget or ()):
            model = model.without_user(user)
        model.save(target)
    after = model.ratings
    if after.rules.merge == "sum" or after.has_baskets:  # a repeat purchase or a guest adds no rating
        say(f"Saved {target} with {after.n_events:,} events; it had {before.n_events:,}.")
    else:
        say(f"Saved {target} with {after.n_ratings:,} ratings; it had {before.n_ratings:,}.")
    if (new := model.feedback).kind != scale.kind or new.neutral != scale.neutral:
        was, now = (f"{kind} from {low:g} to {high:g}" for kind, low, high in (scale, new))
        say(f"The values were {was} and are now {now}, which changes what counts as a like.")
