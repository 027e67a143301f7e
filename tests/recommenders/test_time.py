"""The recommenders that use time and order, against plain formulas and on logs with a known story."""

import random
from collections import defaultdict

import pytest

import nearkin as nk
from nearkin.ranking.weighting.trend import trend_of

START, DAY = 1_700_000_000, 86_400
KINDS = [nk.ItemKNN, nk.UserKNN, nk.Trending, nk.NextItem, nk.BuyAgain]


def event(user, item, day, **more):
    return {"user": user, "item": item, "timestamp": START + DAY * day, **more}


def seasons(seed=0, users=150, **more):
    """Clicks with repeats and ties, in which taste drifts from item 0 to item 29 over 100 days."""
    chance, log = random.Random(seed), []
    for user in range(users):
        day = chance.randrange(90)
        for _ in range(chance.randrange(1, 12)):
            day = min(day + chance.randrange(3), 99)
            log.append(event(user, day // 4 + chance.randrange(6), day, **more))
    return log


LOG = seasons()


def scores(model, user=None, **options):
    return {one.id: one.score for one in model.recommend(user, n=1000, fill=False, **options)}


def ids(recommendations):
    return [one.id for one in recommendations]


def steps_back(log):
    """{user: {item: rank of its last event, from the latest}}"""
    last = defaultdict(dict)
    for one in sorted(log, key=lambda one: one["timestamp"]):
        last[one["user"]][one["item"]] = one["timestamp"]
    return {
        user: {
            item: sum((other > time) + (other == time) / 2 for other in times.values()) + 0.5
            for item, time in times.items()
        }
        for user, times in last.items()
    }


def summed(votes):
    totals = defaultdict(float)
    for item, vote in votes:
        totals[item] += vote
    return dict(totals)


@pytest.mark.parametrize("user", [3, 17, 40])
def test_item_knn_weighs_a_history_by_recency_and_an_item_by_its_trend(user):
    model = nk.ItemKNN(metric="cosine", recency=0.7, trend=1.5).fit(LOG)
    factors = trend_of(model.ratings, model.feedback).factors(1.5)
    expected = summed(
        (match.id, steps**-0.7 * match.score * factors[model.ratings.item_ids.find(match.id)])
        for item, steps in steps_back(LOG)[user].items()
        for match in model.graph[item]
    )
    assert scores(model, user, seen="allow") == pytest.approx(expected)


def test_sharpening_moves_an_items_votes_to_its_closest_neighbors_and_keeps_their_total():
    model = nk.ItemKNN().fit(LOG)
    factors, matches = trend_of(model.ratings, model.feedback).factors(), model.graph[9]
    scale = sum(match.score for match in matches) / sum(match.score**1.5 for match in matches)
    for match in matches:
        parts = {one.id: one.contribution for one in model.explain("new", match.id, history=[9])}
        assert parts[9] == pytest.approx(scale * match.score**1.5 * factors[match.id])


def test_user_knn_weighs_both_histories_by_recency():
    model, steps = nk.UserKNN(k=None, trend=0).fit(LOG), steps_back(LOG)
    own = {item: back**-0.5 for item, back in steps[17].items()}
    length = sum(weight**2 for weight in own.values()) ** 0.5
    expected = summed(
        (item, sum(own.get(one, 0) for one in theirs) / length / len(theirs) ** 0.5 * back**-0.5)
        for user, theirs in steps.items()
        if user != 17 and own.keys() & theirs.keys()
        for item, back in theirs.items()
    )
    assert scores(model, 17, seen="allow") == pytest.approx(expected)


@pytest.mark.parametrize("kind", [nk.ItemKNN, nk.UserKNN])
def test_time_is_off_without_times_at_zero_and_with_a_named_metric(kind):
    pairs, history = [(one["user"], one["item"]) for one in LOG], [3, 20, 9]
    for timed, plain in [
        (kind(recency=0, trend=0).fit(LOG), kind().fit(pairs)),
        (kind(metric="cosine").fit(LOG), kind(metric="cosine").fit(pairs)),
    ]:
        assert timed.recommend_all(fill=False).equals(plain.recommend_all(fill=False))
        assert scores(timed, history=history) == scores(plain, history=history[::-1])
    assert scores(kind().fit(LOG), history=history) != scores(kind().fit(LOG), history=history[::-1])


@pytest.mark.parametrize("kind", [nk.ItemKNN, nk.UserKNN])
def test_a_short_history_leans_on_what_is_trending(kind):
    model, hit = kind().fit(LOG), nk.Trending().fit(LOG).recommend(history=[])[0].id

    def trending_part(history):
        return sum(
            one.contribution for one in model.explain("new", hit, history=history) if one.kind == "trending"
        )

    assert trending_part([0]) == pytest.approx(3 * trending_part([0, 1, 2]))
    assert trending_part([0]) > 0 == trending_part([])


def test_the_fill_in_is_trending_unless_the_trend_is_off():
    def for_a_stranger(model):
        return ids(model.fit(LOG).recommend("nobody", unknown="popular"))

    lately, ever = for_a_stranger(nk.Trending()), for_a_stranger(nk.Popular())
    assert min(lately[:3]) >= 22
    assert lately != ever
    assert for_a_stranger(nk.ItemKNN()) == for_a_stranger(nk.EASE()) == lately
    assert for_a_stranger(nk.ItemKNN(trend=0)) == ever


def test_trending_without_times_is_popular():
    pairs = [(one["user"], one["item"]) for one in LOG]
    assert scores(nk.Trending().fit(pairs), 3) == scores(nk.Popular().fit(pairs), 3)


def plain_followers(log, window, backward, penalty):
    steps, sums = steps_back(log), defaultdict(lambda: defaultdict(float))
    users = summed((item, 1) for theirs in steps.values() for item in theirs)
    for theirs in steps.values():
        for x, y in ((x, y) for x in theirs for y in theirs if x != y):
            gap = theirs[x] - theirs[y]
            direction = 1 if gap > 0 else backward if gap < 0 else (1 + backward) / 2
            nearness = direction / (1 + max(abs(gap) - 1, 0) / window)
            sums[x][y] += nearness / (users[x] + 6) ** 0.65 / (users[y] + 6) ** penalty
    return sums


def test_next_item_follows_its_formula():
    settings = {"window": 3, "backward": 0.4, "popularity_penalty": 0.2, "second_hop": 1.5, "repeat": 0.3}
    model = nk.NextItem(recency=1, trend=0, **settings).fit(LOG)
    followers = plain_followers(LOG, 3, 0.4, 0.2)
    for item, matches in model.graph.items():
        assert {match.id: match.score for match in matches} == pytest.approx(followers[item])

    history, votes = [*range(5, 17), 8], []
    for back, item in enumerate(dict.fromkeys(history[::-1]), 1):
        votes += [(item, 0.3 / back), *((y, weight / back) for y, weight in followers[item].items())]
        best = model.graph[item][:10] if back <= 10 else []
        for match in best:
            share = 1.5 / back * match.score / sum(one.score for one in best)
            votes += [(y, share * weight) for y, weight in followers[match.id].items()]
    assert scores(model, history=history, seen="allow") == pytest.approx(summed(votes))


def test_next_item_learns_from_steps_and_continues_a_visit():
    log = [
        {"user": user, "item": (user + step) % 12, "step": step} for user in range(36) for step in range(4)
    ]
    model = nk.NextItem().fit(log)
    assert ids(model.recommend(history=[9, 3, 4], n=1)) == [5]
    assert ids(model.recommend(0, n=1)) == [4]
    assert ids(model.recommend(0, recent=[7, 8], n=1)) == [9]


def test_next_item_repeats_only_where_the_data_does():
    once = list({(one["user"], one["item"]): one for one in LOG}.values())
    assert ids(nk.NextItem().fit(LOG).recommend(history=[9], seen="allow", n=1)) == [9]
    assert 9 not in scores(nk.NextItem().fit(once), history=[9], seen="allow")


def test_a_dislike_is_no_step_and_counts_against_its_followers():
    stars = {"a": 5, "bad": 1, "b": 5}
    model = nk.NextItem().fit(
        [event(u, item, day, rating=stars[item]) for u in "pq" for day, item in enumerate(stars)]
    )
    assert ids(model.graph["a"]) == ["b"]
    assert sum(one.contribution for one in model.explain(None, "b", history={"a": 1})) < 0


def test_buy_again_follows_its_formula():
    days, buyers = defaultdict(set), defaultdict(set)
    for one in LOG:
        days[one["user"]].add(one["timestamp"])
        buyers[one["item"]].add(one["user"])
    purchases = {(one["user"], one["item"], one["timestamp"]) for one in LOG}
    counts = summed((item, 1) for _, item, _ in purchases)
    overall = 1 - sum(map(len, buyers.values())) / len(purchases)

    def habits(user):
        theirs = [(item, time) for buyer, item, time in purchases if buyer == user]
        return summed((item, sum(day >= time for day in days[user]) ** -0.8) for item, time in theirs).items()

    model = nk.BuyAgain(k=7, similar=0.4, recency=0.8, trend=0).fit(LOG)
    similar = nk.top_matches(model.ratings, 17, n=7, metric="cosine")
    votes = [
        (i, habit * (counts[i] - len(buyers[i]) + 5 * overall) / (counts[i] + 5)) for i, habit in habits(17)
    ]
    for match in similar:
        share = 0.4 * match.score / sum(one.score for one in similar)
        votes += [(item, share * habit) for item, habit in habits(match.id)]
    assert scores(model, 17) == pytest.approx(summed(votes))


def test_buy_again_counts_orders_and_forgets_what_was_returned():
    log = [event("ann", "tea", day, quantity=1) for day in (1, 8, 15)]
    log += [event("ann", "nails", 15, quantity=500), event("ann", "vase", 15, quantity=2)]
    model = nk.BuyAgain().fit(nk.Ratings([*log, event("ann", "vase", 16, quantity=-2)], feedback="counts"))
    assert list(scores(model, "ann")) == ["tea", "nails"]


def test_buy_again_reads_how_often_from_totals_or_from_unordered_repeats():
    totals = nk.Ratings({"ann": {"tea": 30, "vase": 1, "jam": 4}}, feedback="counts")
    lines = [("ann", "tea")] * 5 + [("ann", "vase")] + [("ann", "jam")] * 2
    for data in (totals, lines):
        assert list(scores(nk.BuyAgain().fit(data), "ann")) == ["tea", "jam", "vase"]


@pytest.mark.parametrize("kind", KINDS)
def test_neither_the_order_of_rows_nor_the_ids_settle_a_moment(kind):
    renamed = [{**one, "item": 99 - one["item"]} for one in LOG[::-1]]
    settings = {} if kind is nk.Trending else {"k": None}
    model, other = kind(**settings).fit(LOG), kind(**settings).fit(renamed)
    for user in (3, 17, 40):
        assert {99 - item: score for item, score in scores(other, user).items()} == pytest.approx(
            scores(model, user)
        )


@pytest.mark.parametrize("kind", KINDS)
def test_with_a_trend_reasons_batches_files_and_updates_agree(kind, tmp_path):
    model, added = kind().fit(LOG), [event(3, 28, 100), event(17, 2, 0), event(900, 31, 101)]
    table = model.recommend_all(n=5, fill=False).to_pylist()
    for user in (3, 17, 40):
        found = model.recommend(user, n=5, fill=False)
        assert [(row["item"], row["score"]) for row in table if row["user"] == user] == [
            one[:2] for one in found
        ]
        for one in found:
            assert sum(part.contribution for part in model.explain(user, one.id)) == pytest.approx(one.score)
    model.save(tmp_path / "m.nearkin")
    assert nk.load(tmp_path / "m.nearkin").recommend_all().equals(model.recommend_all())
    assert model.updated(add=added).recommend_all().equals(kind().fit(LOG + added).recommend_all())


@pytest.mark.parametrize("kind", [nk.ItemKNN, nk.NextItem])
def test_a_new_event_leaves_distant_rows_of_the_graph_as_they_are(kind):
    model = kind().fit(LOG)
    assert model.updated(add=[event(900, 28, 100), event(900, 27, 101)]).graph[2] == model.graph[2]


@pytest.mark.parametrize("kind", [nk.ItemKNN, nk.NextItem])
def test_pruning_changes_the_settings_that_need_no_new_graph(kind):
    model, changed = kind().fit(LOG), {"recency": 2, "trend": 0.5, "second_hop": 0.5}
    assert model.pruned(4, **changed).recommend_all().equals(kind(k=4, **changed).fit(LOG).recommend_all())
    with pytest.raises(nk.InputError, match="cannot change threads"):
        model.pruned(4, threads=1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_outlives_its_last_user(kind):
    model = kind().fit([event("ann", "tea", 1), event("ann", "jam", 2)]).without_user("ann")
    assert model.recommend(history=[]) == []
    assert "tea" in model.updated(add=[event("bob", "tea", 3)]).ratings["bob"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nk.NextItem().fit([("ann", "tea")]), "order of events.*ItemKNN"),
        (lambda: nk.ItemKNN(trend=1).fit([("ann", "tea")]), "trend= needs times"),
        (lambda: nk.UserKNN(recency="yes"), 'recency= takes "auto" or a number'),
        (lambda: nk.BuyAgain(similar=-1), "similar must be"),
        (lambda: nk.NextItem(backward=2), "backward must be"),
        (lambda: nk.NextItem(window=0), "window must be"),
    ],
)
def test_misuse_is_named(make, message):
    with pytest.raises(nk.InputError, match=message):
        make()


def test_a_visit_is_weighed_by_a_mild_trend_and_has_no_trending_vote():
    model = nk.ItemKNN().fit(LOG)
    mild = trend_of(model.ratings, model.feedback).factors(0.25)
    full = trend_of(model.ratings, model.feedback).factors()
    for item, score in scores(model, history=[9]).items():
        vote = next(one.contribution for one in model.explain("new", item, history=[9]) if one.id == 9)
        assert score == pytest.approx(vote / full[item] * mild[item])
    assert set(scores(model, history=[9])) == set(ids(model.graph[9]))
