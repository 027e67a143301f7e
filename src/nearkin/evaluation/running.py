"""`evaluate` and `compare`: fit recommenders on one half of a split, and measure them on the other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from nearkin.core.errors import InputError, Option, check_choice, check_count, warn
from nearkin.core.memory import Memory
from nearkin.core.progress import report
from nearkin.core.resources import Resources
from nearkin.data.feedback import Kind
from nearkin.data.ratings import RatingsLike
from nearkin.evaluation.asking import Fitter, automatic_among, can_predict, lists_from, predictions_from
from nearkin.evaluation.cases import Goal
from nearkin.evaluation.comparison import Comparison
from nearkin.evaluation.defaults import baselines_for, fill_in_for
from nearkin.evaluation.lists import AnyLists, Lists, is_lists, on_equal_terms
from nearkin.evaluation.lookup import entries_in, items_per_user
from nearkin.evaluation.measures import Scores, score_lists, score_predictions
from nearkin.evaluation.results import Evaluation
from nearkin.evaluation.truth import Truth
from nearkin.evaluation.variety import variety
from nearkin.features.table import FeaturesLike
from nearkin.ranking.queries.batch import Seen
from nearkin.recommenders import Recommender, by_name

Entrant: TypeAlias = Recommender | str | AnyLists
"""A model, a model written as text, or lists that were made elsewhere."""


def evaluate(
    model: Entrant,
    train: RatingsLike,
    test: RatingsLike,
    n: int = 10,
    *,
    seen: Seen = "exclude",
    goal: Goal = "all",
    given: float = 0,
    like: float | None = None,
    fill: bool = True,
    lists: bool = True,
    seed: int = 0,
    item_info: "FeaturesLike | None" = None,
    user_info: "FeaturesLike | None" = None,
    feedback: Kind | None = None,
    threads: int | None = None,
    memory: Memory = None,
) -> Evaluation:
    """Measure how well a recommender finds held-out items, or predicts held-out ratings.

    Parameters
    ----------
    model : Recommender, str or lists
        A recommender, one written as in "item-knn:k=50", or lists in any form that `score_lists` takes.
        Of an unfitted recommender, a copy is fitted on `train`.
    train, test : Ratings, or anything that it takes
        The halves, as `split` gives. Their users and items may differ.
    n : int, default 10
        The length of the lists, which are drawn from the whole catalogue.
    seen : {"exclude", "allow", "only"}, default "exclude"
        Whether items that a user already had are left out, can be hits too, or are the only hits.
    goal : {"all", "next-item", "next-basket"}, default "all"
        What a list has to find: all of a user's test items, or each test event or basket in turn, given
        those before it.
    given : int or float, default 0
        How many of each user's first test events, or what share, the model is shown as history.
    like : float, optional
        The lowest test value that is a hit. By default every click and count, and stars above the middle.
    fill : bool, default True
        Whether short lists are topped up with popular items. A cold user gets those either way.
    lists : bool, default True
        False measures only the errors of predicted ratings.
    seed : int, default 0
        For the intervals, and for the order of test events that share a moment.
    item_info, user_info, feedback, memory : optional
        As in `Recommender.fit`.
    threads : int, optional
        By default, one for each core.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> train, test = nk.split({user: range(user % 2, 20, 2) for user in range(30)})
    >>> result = nk.evaluate(nk.ItemKNN(), train, test, n=5)
    >>> result["recall"], result.verdict
    (1.0, 'better')
    """
    truth = Truth(train, test, like, feedback, seen=seen, goal=goal, given=given, seed=seed)
    judge = _Judge(truth, n, fill, lists, Fitter.of(item_info, user_info, Resources.of(threads, memory)))
    return judge.evaluation_of(judge.checked(model))


def compare(
    models: Mapping[str, Entrant],
    train: RatingsLike,
    test: RatingsLike,
    n: int = 10,
    *,
    seen: Seen = "exclude",
    goal: Goal = "all",
    given: float = 0,
    like: float | None = None,
    fill: bool = True,
    lists: bool = True,
    seed: int = 0,
    item_info: "FeaturesLike | None" = None,
    user_info: "FeaturesLike | None" = None,
    feedback: Kind | None = None,
    threads: int | None = None,
    memory: Memory = None,
) -> Comparison:
    """Evaluate several recommenders on one split, beside the baselines, and name the winner.

    Lists that were made elsewhere are treated as a model's are: `seen` applies to them, short ones are
    topped up, and cold users who have none get popular items.

    Parameters
    ----------
    models : mapping of str to Recommender, str or lists
        Each under the name to show. `Popular` is added and, where the data has times, `Trending`.
    train, test, n, seen, goal, given, like, fill, lists, seed
        As in `evaluate`.
    item_info, user_info, feedback, threads, memory
        As in `evaluate`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> train, test = nk.split({user: range(user % 2, 20, 2) for user in range(30)})
    >>> comparison = nk.compare({"knn": nk.ItemKNN(), "mine": {0: [2, 4]}}, train, test, n=5)
    >>> comparison.winner, comparison.lead.verdict
    ('knn', 'better')
    """
    if not isinstance(models, Mapping) or not models or not all(isinstance(name, str) for name in models):
        raise InputError("compare takes a mapping of names to models, such as {'knn': ItemKNN()}.")
    truth = Truth(train, test, like, feedback, seen=seen, goal=goal, given=given, seed=seed)
    return compared(
        models, truth, n, fill, lists, Fitter.of(item_info, user_info, Resources.of(threads, memory))
    )


def compared(
    models: Mapping[str, Entrant], truth: Truth, n: int, fill: bool, lists: bool, fitter: Fitter
) -> Comparison:
    """`compare`, on a split that is ready."""
    judge = _Judge(truth, n, fill, lists, fitter)
    entrants = {name: judge.checked(model) for name, model in models.items()}
    found, baseline_rows = {}, {}
    for done, (name, entrant) in enumerate(entrants.items()):
        report("Evaluating", done / len(entrants))
        found[name] = judge.evaluation_of(entrant)
    report("Evaluating", 1)
    for name, baseline in judge.baselines.items():
        # The caller's own "popular" serves as the baseline only if it did just the same.
        row = name
        while row in found and not np.array_equal(found[row].per_user["ndcg"], baseline.per_user["ndcg"]):
            row += " (plain)"
        found.setdefault(row, replace(baseline, baselines=judge.baselines))
        baseline_rows[name] = row
    return Comparison(found, baseline_rows)


@dataclass(frozen=True)
class _Judge:
    """Measures one entrant after another under the same terms."""

    truth: Truth
    n: int
    fill: bool
    with_lists: bool
    fitter: Fitter

    def __post_init__(self) -> None:
        check_count("n", self.n)
        check_choice("fill", self.fill, (True, False))
        check_choice("lists", self.with_lists, (True, False))
        if self.with_lists:
            self.truth.check_has_cases()
        elif options := self.truth.list_options + [Option("fill", False)] * (not self.fill):
            raise InputError(
                options[0], " applies to lists, so it cannot go with ", Option("lists", False), "."
            )

    @cached_property
    def baselines(self) -> dict[str, Evaluation]:
        """The evaluations of the lists that need no history."""
        names = baselines_for(self.truth) if self.with_lists else []
        filling = replace(self, fill=True)
        return {name: filling._measured(by_name(name), {}) for name in names}

    def checked(self, entrant: Entrant) -> Recommender | Lists:
        """Refuse what cannot be measured, before the long work."""
        model = by_name(entrant) if isinstance(entrant, str) else entrant
        if not isinstance(model, Recommender) and (isinstance(model, type) or not is_lists(model)):
            raise InputError(f"Expected a recommender such as ItemKNN(), or lists, not {model!r:.80}.")
        if not self.with_lists and not can_predict(model, self.truth):
            raise InputError(
                "With ", Option("lists", False), " the model must predict ratings, and the data have them."
            )
        if not isinstance(model, Recommender):
            fill_in = self.baselines[fill_in_for(self.truth)].lists
            assert fill_in is not None
            return on_equal_terms(model, self.truth, fill_in, self.n, self.fill)
        if model.is_fitted and (leaked := self._leaked(model)):
            raise InputError(
                f"This model was fitted on {leaked:,} of the test ratings, so its figures would be false. "
                "Pass it unfitted, or fit it on the training half alone."
            )
        if model.is_fitted and self.with_lists and automatic_among(model, self.truth.unsuited_settings):
            warn(
                "This model favors what is new, but the test events lie in the past, so it may score "
                "too low. Pass it unfitted, or use the 'time' split."
            )
        return model

    def evaluation_of(self, entrant: Recommender | Lists) -> Evaluation:
        """Fit and measure something that `checked` gave."""
        return self._measured(entrant, self.baselines)

    def _leaked(self, model: Recommender) -> int:
        """How many test pairs a model knows more of than the training half tells."""
        truth, known = self.truth, model.ratings
        is_known = entries_in(known, truth.test) >= 0
        has_repeats_too = truth.seen != "exclude" and known.n_events > truth.train.n_events
        return int(np.count_nonzero(is_known & (has_repeats_too | ~truth.is_repeat)))

    def _measured(self, entrant: Recommender | Lists, baselines: Mapping[str, Scores]) -> Evaluation:
        truth, resources = self.truth, self.fitter.resources
        lists, parts = entrant if isinstance(entrant, Lists) else None, []
        if isinstance(entrant, Recommender):
            model = entrant if entrant.is_fitted else self.fitter.fitted(entrant, truth)
            lists = lists_from(model, truth, self.n, self.fill, resources) if self.with_lists else None
            if can_predict(model, truth):
                parts.append(score_predictions(predictions_from(model, truth), truth))
        if lists is not None:
            parts = [score_lists(lists, truth, self.n), Scores(variety(lists, truth), {}), *parts]
        totals = {name: each for part in parts for name, each in part.totals.items()}
        users = next(iter(totals.values())).user_ids
        figures = {name: value for part in parts for name, value in part.items()}
        figures["cold_users"] = float(np.mean(items_per_user(truth.train, users) == 0))
        return Evaluation(figures, totals, (truth,), self.n, lists, baselines)
