"""Made-up logs of orders and of clicks."""

import random

import pandas as pd

COLUMNS = ["order_id", "customer_id", "product", "quantity", "date"]
DAY = 86_400


def order_lines(seed=0):
    """Customers who rebuy and return, and some guests. Each order has its own time."""
    draw, lines = random.Random(seed), []
    for order, day in enumerate(draw.sample(range(900), 400)):
        customer = draw.randrange(66)
        who, when = f"c{customer}" if customer < 60 else None, 1_700_000_000 + DAY * day
        for item in draw.sample(range(customer % 3, 45, 3), draw.randint(1, 4)):
            lines.append((f"o{order}", who, f"p{item}", draw.randint(1, 3), when))
            if draw.random() < 0.05:
                lines.append((f"r{order}", who, f"p{item}", -1, when + 3600))
    return pd.DataFrame(lines, columns=COLUMNS)


def clicks(visits=range(120)):
    """Visits that mostly walk up the items, and at times go back."""
    rows = []
    for visit in visits:
        draw = random.Random(visit)
        item = draw.randrange(25)
        for step in range(draw.randint(1, 6)):
            rows.append((f"v{visit}", item, 1_700_000_000 + DAY * visit + 60 * step))
            item = (item + draw.choice([1, 1, 1, 2, -1])) % 25
    return pd.DataFrame(rows, columns=["user", "item", "timestamp"])
