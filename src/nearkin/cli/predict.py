"""`nearkin predict`."""

from pathlib import Path
from typing import Annotated

from nearkin.cli.choices import Fitting, MetricOptions
from nearkin.cli.options import Info, SourceBesidePairs
from nearkin.cli.output import Output
from nearkin.cli.parameters import Argument
from nearkin.core.errors import InputError


def predict(
    source: SourceBesidePairs,
    pairs: Annotated[Path, Argument(metavar="PAIRS", help="A file of users and items.")],
    fitting: Fitting,
    metric_options: MetricOptions,
    tables: Info,
    output: Output,
) -> None:
    """Predict the rating of each pair, by default with rating-knn. SOURCE may be a saved model."""
    from nearkin.recommenders import RatingPredictor
    from nearkin.storage.model_file import is_model

    wanted = source.read_pairs(pairs, beside_ratings=not is_model(source.path))
    model = fitting.fitted(source, tables, metric_options, default="rating-knn")
    if not isinstance(model, RatingPredictor):
        raise InputError(
            f"{model.name} ranks items and predicts no ratings. Use rating-knn, baseline or slope-one."
        )
    output.write(model.predict_all(wanted), {"user": model.user_info, "item": model.item_titles})
