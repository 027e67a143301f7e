"""From a CSV file to a sparse matrix with its ids."""

from scipy import sparse

import nearkin as nk
from benchmarks.rows import Job


def _totals(matrix):
    """Figures that do not depend on the order of the ids."""
    matrix = matrix.astype(float)
    return [*matrix.shape, matrix.nnz, *((matrix.sum(axis=axis) ** 2).sum() for axis in (0, 1))]


def ours(path, threads):
    read = nk.read
    return Job(lambda: read(path), lambda ratings: _totals(ratings.to_scipy()))


def pandas(path, threads, engine="c"):
    import pandas as pd

    def run():
        frame = pd.read_csv(path, engine=engine)
        (rows, users), (columns, items) = frame["user"].factorize(), frame["item"].factorize()
        return sparse.csr_array((frame["rating"].to_numpy(), (rows, columns))), users, items

    return Job(run, lambda found: _totals(found[0]))


def ours_from_frame(path, threads):
    frame, make = _order_lines(path, "pyarrow"), nk.Ratings
    return Job(lambda: make(frame), _filled_totals)


def ours_from_orders(path, threads):
    read = nk.read
    return Job(lambda: read(path), _filled_totals)


def groupby_from_frame(path, threads):
    frame = _order_lines(path, "pyarrow")
    return Job(lambda: _grouped(frame), _grouped_totals)


def groupby_from_orders(path, threads, engine="c"):
    import pandas  # noqa: F401 (importing is not timed)

    return Job(lambda: _grouped(_order_lines(path, engine)), _grouped_totals)


def _order_lines(path, engine):
    import pandas as pd

    return pd.read_csv(path, engine=engine, parse_dates=["date"])


def _grouped(lines):
    """Each customer's net quantity of each product, and when they last had it. Guests drop out."""
    pairs = lines.groupby(["customer_id", "sku"]).agg(quantity=("quantity", "sum"), date=("date", "max"))
    pairs = pairs[pairs["quantity"] > 0]
    return sparse.csr_array((pairs["quantity"].to_numpy(), tuple(pairs.index.codes))), pairs


def _filled_totals(ratings):
    return _totals(ratings.to_scipy())[2:]


def _grouped_totals(found):
    return _totals(found[0])[2:]
