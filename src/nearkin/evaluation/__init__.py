"""Splits, measures, comparisons of recommenders, tuning, and the report."""

from nearkin.evaluation.intervals import Difference
from nearkin.evaluation.measures import Lists, Scores, score_lists
from nearkin.evaluation.results import Comparison, Evaluation
from nearkin.evaluation.running import compare, evaluate
from nearkin.evaluation.splits import k_fold, split
from nearkin.evaluation.truth import Truth
from nearkin.evaluation.tuning.search import Tuning, tune
from nearkin.evaluation.tuning.validation import Trial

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
    "score_lists",
    "split",
    "tune",
]
