import datetime as dt
import random

import numpy as np
import pandas as pd
import pytest

import nearkin as nk
from nearkin.reading.sources import seconds_of

MOMENT = dt.datetime(2024, 3, 25, 14, 30, tzinfo=dt.UTC).timestamp()
MIDNIGHT = MOMENT - 14.5 * 3600
SPELLINGS = [
    *((int(MOMENT) * 1000**power, MOMENT) for power in range(4)),
    (0, 0),
    (MOMENT + 0.25, MOMENT + 0.25),
    (20240325, MIDNIGHT),
    (202403251430, MOMENT),
    (20240325143007, MOMENT + 7),
    (dt.date(2024, 3, 25), MIDNIGHT),
    (dt.datetime(2024, 3, 25, 14, 30), MOMENT),
    (dt.datetime(2024, 3, 25, 16, 30, tzinfo=dt.timezone(dt.timedelta(hours=2))), MOMENT),
    (np.datetime64("2024-03-25T14:30"), MOMENT),
    (pd.Timestamp("2024-03-25 14:30:00.5"), MOMENT + 0.5),
    ("1711377000000", MOMENT),
    ("2024-03-25T14:30:00Z", MOMENT),
    ("2024-03-25 09:30:00 -0500", MOMENT),
    ("2024-03-25 14:30:00.250 UTC", MOMENT + 0.25),
    ("2024/3/25 14:30", MOMENT),
    ("25.03.2024 14:30:07", MOMENT + 7),
    ("3/25/2024 2:30 PM", MOMENT),
    ("25/03/24 12:30 am", MIDNIGHT + 1800),
    ("March 25, 2024", MIDNIGHT),
    ("25-Mar-2024", MIDNIGHT),
    ("Mon Mar 25 14:30:00 +0000 2024", MOMENT),
    ("Mon Mar 25 2024 15:30:00 GMT+0100", MOMENT),
]


def test_a_time_means_the_same_beside_any_others():
    pick = random.Random(0)
    for batch in [*([one] for one in SPELLINGS), *(pick.sample(SPELLINGS, 3) for _ in range(60)), SPELLINGS]:
        times, expected = map(list, zip(*batch, strict=True))
        rows = [("u", at, 5, time) for at, time in enumerate(times)]
        records = [dict(zip(("user", "item", "rating", "time"), row, strict=True)) for row in rows]
        assert nk.Ratings(rows).times.tolist() == nk.Ratings(records).times.tolist() == expected, times


def test_a_later_dict_row_replaces_a_tuple_in_milliseconds():
    model = nk.Popular().fit([("u", "a", 2, 1704067200000), ("v", "a", 4, 1704067200000)])
    later = {"user": "u", "item": "a", "rating": 5, "time": 1704067201000}
    assert model.updated(add=[later]).ratings["u"] == {"a": 5}


@pytest.mark.parametrize(
    "time",
    [
        5e10,
        202413011030,
        20240231,
        "2024-02-30",
        "2024-03-25 25:00",
        "March 2024",
        "2024-03-25 10:00 CST",
        "soon",
    ],
)
def test_an_impossible_time_is_a_bad_row(saved, time):
    with pytest.raises(nk.InputError, match="position 1, is not a time"):
        seconds_of([MOMENT, time])
    with pytest.raises(nk.InputError, match=r"line 4: the time .* is not a time"):
        nk.read(saved(f"user,item,time\na,b,{MOMENT}\na,c,{MOMENT}\na,d,{time}\n"))


def test_a_counter_keeps_its_order():
    counter = np.arange(0, 30_000_000, 101)
    frame = pd.DataFrame({"user": 1, "item": np.arange(len(counter)), "day": counter})
    assert (nk.Ratings(frame).times == counter).all()


def test_day_numbers_are_told_by_the_name_of_their_column():
    def time_in(name):
        return nk.Ratings(pd.DataFrame({"user": [1], "item": [2], name: [45376.5]})).times.item()

    assert (time_in("order_date"), time_in("timestamp")) == (MIDNIGHT + 43200, 45376.5)


def test_a_clear_date_settles_the_order_of_day_and_month():
    assert seconds_of(["01/03/2024", "25/03/2024"])[0] == seconds_of(["03/01/2024", "03/25/2024"])[0]
    with pytest.raises(nk.InputError, match="day or the month first"):
        seconds_of(["01/03/2024", "25/03/2024", "03/25/2024"])


def test_each_day_is_parsed_once_however_many_moments_it_has(monkeypatch):
    from nearkin.reading import times

    parsed, parse = [], times._seconds_of
    monkeypatch.setattr(times, "_seconds_of", lambda text, first: parsed.append(text) or parse(text, first))
    moments = pd.date_range("2024-03-25", periods=5000, freq="17s")
    assert seconds_of(list(moments.strftime("%d %b %Y %I:%M:%S %p"))).tolist() == [
        moment.timestamp() for moment in moments
    ]
    assert len(parsed) == 2  # before and after noon
