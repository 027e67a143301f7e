"""Order lines to ratings, against pandas with a groupby. Time per line should not grow with the lines."""

from functools import partial

import numpy as np

from benchmarks.rows import Row, Source
from benchmarks.sides.reading import (
    groupby_from_frame,
    groupby_from_orders,
    ours_from_frame,
    ours_from_orders,
)
from benchmarks.sources import TINY_RATINGS, cached
from benchmarks.suites.reading import lines

YEAR = 365 * 86400


def write_order_lines(count, path):
    """A year of orders of about eight lines, a fifth of them by guests, with 2% of the lines returns."""
    import pyarrow as pa
    import pyarrow.csv

    random = np.random.default_rng(0)
    n_orders, n_customers, n_products = count // 8, count // 50, min(count // 20, 50_000)
    orders = np.sort(random.integers(n_orders, size=count))
    customers = (n_customers * random.random(n_orders) ** 2).astype(np.int64)
    seconds = np.sort(random.integers(YEAR, size=n_orders)) + 1_704_067_200
    codes = pa.array(f"P{at * 2654435761 % 2**32:08X}" for at in range(n_products))
    columns = {
        "order_id": orders,
        "customer_id": pa.array(customers[orders], mask=(random.random(n_orders) < 0.2)[orders]),
        "sku": codes.take((n_products * random.random(count) ** 3).astype(np.int64)),
        "quantity": random.geometric(0.5, count) * np.where(random.random(count) < 0.02, -1, 1),
        "date": seconds[orders].astype("datetime64[s]"),
    }
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def order_lines(millions):
    def load(settings):
        count = TINY_RATINGS if settings.tiny else millions * 10**6
        return cached(f"order-lines-{count}.csv", partial(write_order_lines, count))

    return Source(f"{millions}M-order-lines", load)


SMALL, LARGE = order_lines(1), order_lines(10)
FROM_FILE = {"pandas": groupby_from_orders}
ROWS = [
    Row("events-from-csv", SMALL, ours_from_orders, FROM_FILE, work=lines),
    Row("events-from-csv", LARGE, ours_from_orders, FROM_FILE, goal=2, work=lines),
    Row(
        "events-vs-pyarrow",
        LARGE,
        ours_from_orders,
        {"pandas on pyarrow": partial(groupby_from_orders, engine="pyarrow")},
    ),
    Row("events-from-frame", LARGE, ours_from_frame, {"pandas": groupby_from_frame}, goal=2, work=lines),
]
