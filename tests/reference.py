"""Every metric once more: plain, slow and over dicts, sharing no code with nearkin.

Sums are exact fractions, so only the last root, power or logarithm rounds. A table is
{row: {column: value}}, and a formula that is undefined gives None.
"""

import math
import re
from decimal import Decimal
from fractions import Fraction
from functools import cached_property


def rounded(score):
    """`score` with 40 explicit mantissa bits."""
    mantissa, exponent = math.frexp(score)
    return math.ldexp(round(mantissa * 2**41), exponent - 41)


def id_order(id):
    """Ids that spell plain integers come first, by value."""
    return (0, int(id), "") if re.fullmatch(r"0|-?[1-9][0-9]*", str(id)) else (1, 0, str(id))


def ranked(matches):
    """(id, score, ...) tuples by score, then by id, both descending."""
    return sorted(matches, key=lambda match: (match[1], id_order(match[0])), reverse=True)


def exact(row):
    return {column: Fraction(value) for column, value in row.items()}


class Table:
    """A table, and what some metrics need to know of all of it."""

    def __init__(self, rows, rows_are_items=False):
        self.rows = {id: exact(row) for id, row in rows.items()}
        self.rows_are_items = rows_are_items
        self.columns = {}
        for id, row in self.rows.items():
            for column, value in row.items():
                self.columns.setdefault(column, {})[id] = value

    @cached_property
    def column_means(self):
        return {column: mean(held.values()) for column, held in self.columns.items()}

    @cached_property
    def residuals(self):
        """Each rating less the overall mean and both biases, fitted in 10 rounds with items first."""
        users, items = (self.columns, self.rows) if self.rows_are_items else (self.rows, self.columns)
        overall = mean([value for row in users.values() for value in row.values()])

        def biases(side, others, damping):
            return {
                id: math.fsum(value - overall - others[other] for other, value in held.items())
                / (damping + len(held))
                for id, held in side.items()
            }

        of_user = dict.fromkeys(users, 0.0)
        for _ in range(10):
            of_item = biases(items, of_user, 10)
            of_user = biases(users, of_item, 15)
        of_row, of_column = (of_item, of_user) if self.rows_are_items else (of_user, of_item)
        return {
            id: exact(
                {column: value - overall - of_row[id] - of_column[column] for column, value in row.items()}
            )
            for id, row in self.rows.items()
        }


def mean(values):
    return sum(values) / Fraction(len(values))


def decimal(number):
    """Decimals take roots and powers of numbers far beyond the range of a float."""
    return Decimal(number.numerator) / number.denominator


def shared(x, y):
    return [column for column in x if column in y]


def corated(x, y):
    return {column: x[column] for column in shared(x, y)}, {column: y[column] for column in shared(x, y)}


def gaps(x, y):
    return [abs(x[column] - y[column]) for column in shared(x, y)]


def centered(row):
    middle = mean(row.values())
    return {column: value - middle for column, value in row.items()}


def ranks(row):
    values = list(row.values())
    return {
        column: sum(v < value for v in values) + Fraction(values.count(value) + 1, 2)
        for column, value in row.items()
    }


def minkowski(x, y, p):
    if p == math.inf:
        return chebyshev(x, y)
    return 1 / (1 + sum(decimal(gap) ** Decimal(p) for gap in gaps(x, y)) ** (1 / Decimal(p)))


def euclidean(x, y):
    return 1 / (1 + decimal(sum(gap**2 for gap in gaps(x, y))).sqrt())


def squared_euclidean(x, y):
    return 1 / (1 + sum(gap**2 for gap in gaps(x, y)))


def manhattan(x, y):
    return 1 / (1 + sum(gaps(x, y)))


def chebyshev(x, y):
    return 1 / (1 + max(gaps(x, y)))


def msd(x, y):
    return 1 / (1 + mean([gap**2 for gap in gaps(x, y)]))


def agreement(x, y):
    return mean([gap == 0 for gap in gaps(x, y)])


def dot(x, y):
    return sum(x[column] * y[column] for column in shared(x, y))


def cosine(x, y):
    squares = dot(x, x) * dot(y, y)
    return decimal(dot(x, y)) / decimal(squares).sqrt() if squares else None


def corated_cosine(x, y):
    return cosine(*corated(x, y))


def pearson(x, y):
    return cosine(*map(centered, corated(x, y)))


def spearman(x, y):
    return pearson(*map(ranks, corated(x, y)))


def centered_cosine(x, y):
    return cosine(centered(x), centered(y))


def tanimoto(x, y):
    union = dot(x, x) + dot(y, y) - dot(x, y)
    return dot(x, y) / union if union else None


def asymmetric_cosine(x, y, alpha):
    norms = float(dot(x, x)) ** alpha * float(dot(y, y)) ** (1 - alpha)
    return dot(x, y) / norms if norms else None


def cooccurrence(x, y):
    return len(shared(x, y))


def jaccard(x, y):
    return Fraction(len(shared(x, y)), len(x.keys() | y.keys()))


def dice(x, y):
    return Fraction(2 * len(shared(x, y)), len(x) + len(y))


def tversky(x, y, alpha, beta):
    n = len(shared(x, y))
    return n / (n + Fraction(alpha) * (len(x) - n) + Fraction(beta) * (len(y) - n))


def confidence(x, y):
    return Fraction(len(shared(x, y)), len(x))


def lift(table, a, b):
    return confidence(table.rows[a], table.rows[b]) / Fraction(len(table.rows[b]), len(table.columns))


def pearson_baseline(table, a, b):
    x, y = table.residuals[a], table.residuals[b]
    score, n = corated_cosine(x, y), len(shared(x, y))
    return None if score is None else score * (n - 1) / (n - 1 + 100)


def adjusted_cosine(table, a, b):
    x, y = (
        {column: value - table.column_means[column] for column, value in table.rows[id].items()}
        for id in (a, b)
    )
    return cosine(x, y)


def log_likelihood(table, a, b):
    x, y, total = table.rows[a], table.rows[b], len(table.columns)
    n = len(shared(x, y))
    cells = [
        (n, len(x), len(y)),
        (len(x) - n, len(x), total - len(y)),
        (len(y) - n, total - len(x), len(y)),
        (total - len(x) - len(y) + n, total - len(x), total - len(y)),
    ]
    g2 = 2 * sum(
        seen * (Decimal(seen * total) / (across * down)).ln() for seen, across, down in cells if seen
    )
    return 1 - 1 / (1 + g2)


def degree_weighted(table, first, second, a, b, g, damping):
    x, y = table.rows[first], table.rows[second]
    total = math.fsum(x[column] * y[column] / len(table.columns[column]) ** g for column in shared(x, y))
    return total / ((len(x) + damping) ** a * (len(y) + damping) ** b)


def rp3beta(table, a, b, alpha, beta):
    x, y = table.rows[a], table.rows[b]
    steps = (y[column] / (sum(table.columns[column].values()) * len(x)) for column in shared(x, y))
    return math.fsum(float(step) ** alpha for step in steps) / len(y) ** beta


OF_TWO_ROWS = {
    formula.__name__: formula
    for family in (
        (euclidean, squared_euclidean, manhattan, chebyshev, minkowski, msd, agreement),
        (pearson, spearman, corated_cosine),
        (dot, cosine, tanimoto, asymmetric_cosine, centered_cosine),
        (cooccurrence, jaccard, dice, tversky, confidence),
    )
    for formula in family
}
OF_THE_TABLE = {
    formula.__name__: formula
    for formula in (pearson_baseline, adjusted_cosine, log_likelihood, lift, degree_weighted, rp3beta)
}


def similarity(x, y, name, *params):
    """The score of two rows: 0.0 if they share nothing, and None if it is undefined."""
    if not shared(x, y):
        return 0.0
    score = OF_TWO_ROWS[name](exact(x), exact(y), *params)
    return None if score is None else float(score)


def similarity_within(table, a, b, name, *params):
    """The same for two rows of a `Table`, given by their ids."""
    if name in OF_TWO_ROWS or not shared(table.rows[a], table.rows[b]):
        return similarity(table.rows[a], table.rows[b], name, *params)
    score = OF_THE_TABLE[name](table, a, b, *params)
    return None if score is None else float(score)


def matches(table, id, name, *params, min_overlap=1, shrink=0, min_score=-math.inf):
    """All matches of one row of a `Table`, best first, as (id, score, overlap)."""
    found = []
    x = table.rows[id]
    for other, y in table.rows.items():
        n = len(shared(x, y))
        avoids = name == "log_likelihood" and n * len(table.columns) < len(x) * len(y)
        if other == id or n < max(min_overlap, 1) or avoids:
            continue
        if (score := similarity_within(table, id, other, name, *params)) is not None:
            found.append((other, rounded(score * (n / (n + shrink))), n))
    return ranked(match for match in found if match[1] >= min_score)


def neighbors(rows, name, *params, rows_are_items=False, **settings):
    """All matches of every row."""
    table = Table(rows, rows_are_items)
    return {id: matches(table, id, name, *params, **settings) for id in rows}
