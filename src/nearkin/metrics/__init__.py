"""`Metric`, and the catalogue of named metrics. Any of them works wherever a metric is taken."""

from nearkin.metrics.catalogue import CATALOGUE, get, spec_of
from nearkin.metrics.correlations import corated_cosine, pearson, pearson_baseline, spearman
from nearkin.metrics.distances import (
    agreement,
    chebyshev,
    euclidean,
    manhattan,
    minkowski,
    msd,
    squared_euclidean,
)
from nearkin.metrics.metric import Metric, Pair, add_product
from nearkin.metrics.products import (
    adjusted_cosine,
    asymmetric_cosine,
    centered_cosine,
    cosine,
    degree_weighted,
    dot,
    rp3beta,
    tanimoto,
)
from nearkin.metrics.rows import Rows
from nearkin.metrics.sets import confidence, cooccurrence, dice, jaccard, lift, log_likelihood, tversky

NAMES = tuple(CATALOGUE)

__all__ = [
    "CATALOGUE",
    "NAMES",
    "Metric",
    "Pair",
    "Rows",
    "add_product",
    "adjusted_cosine",
    "agreement",
    "asymmetric_cosine",
    "centered_cosine",
    "chebyshev",
    "confidence",
    "cooccurrence",
    "corated_cosine",
    "cosine",
    "degree_weighted",
    "dice",
    "dot",
    "euclidean",
    "get",
    "jaccard",
    "lift",
    "log_likelihood",
    "manhattan",
    "minkowski",
    "msd",
    "pearson",
    "pearson_baseline",
    "rp3beta",
    "spearman",
    "spec_of",
    "squared_euclidean",
    "tanimoto",
    "tversky",
]
