"""Splits, measures, comparisons of recommenders, tuning, and the report."""

from nearkin.evaluation.comparison import Comparison
from nearkin.evaluation.intervals import Difference
from nearkin.evaluation.lists import Lists
from nearkin.evaluation.measures import Scores, score_lists
from nearkin.evaluation.pooling import pool
from nearkin.evaluation.results import Evaluation
from nearkin.evaluation.running import compare, evaluate
from nearkin.evaluation.splits import k_fold, split
from nearkin.evaluation.truth import Truth
from nearkin.evaluation.tuning.results import Trial, Tuning
from nearkin.evaluation.tuning.tune import tune

__all__ = [
    "Comparison",
    "Difference",
    "Evaluation",
    "Lists",
    "Scores",
    "Trial",
    "Truth",
    "Tuning",
    "compare",
    "evaluate",
    "k_fold",
    "pool",
    "score_lists",
    "split",
    "tune",
]
