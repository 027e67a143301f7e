"""A shop from its export to tonight's lists. The orders are made up; put your own file in their place."""

import csv
import random
import tempfile
from datetime import date, timedelta
from pathlib import Path

import nearkin as nk

AISLES = ["tea", "baking", "garden", "pets"]
N_DAYS = 360


def write_export(path):
    """Write a year of order lines. Customers keep to an aisle, restock their staples, and try what is new."""
    chance, lines = random.Random(0), []
    for order in range(1500):
        customer, day = chance.randrange(200), order * N_DAYS // 1500
        aisle = AISLES[customer % 4]
        staples = [f"{aisle}-{(customer // 4 + step) % 8}" for step in range(2)]
        novelties = [f"{aisle}-{8 + day // 12 + chance.randrange(5)}" for _ in range(2)]
        buyer = "" if chance.random() < 0.1 else customer  # a guest
        for product in sorted({chance.choice(staples), *novelties}):
            lines.append([order, buyer, product, chance.randint(1, 3), date(2024, 1, 1) + timedelta(day)])
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([["order_id", "customer_id", "product_id", "quantity", "date"], *lines])


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    write_export(folder / "orders.csv")
    orders = nk.read(folder / "orders.csv")

    # Learn from all but the last month, and see what each model would have found in it.
    train, test = nk.split(orders, "time", at="2024-11-26")
    for name, model, seen in [("New to you", nk.ItemKNN(), "exclude"), ("Buy again", nk.BuyAgain(), "allow")]:
        result = nk.evaluate(model, train, test, seen=seen)
        print(f"{name}: nDCG@10 {result['ndcg']:.2f}; against the best baseline: {result.verdict}")

    # Tonight's lists learn from everything, and hold only what is in stock.
    in_stock = [product for product in orders.item_ids if not product.endswith("7")]
    new_to_you, again = nk.ItemKNN().fit(orders), nk.BuyAgain().fit(orders)
    new_to_you.write_recommendations(folder / "new-to-you.parquet", n=10, only=in_stock)
    again.write_recommendations(folder / "buy-again.parquet", n=5, only=in_stock, seen="only")
    new_to_you.save(folder / "shop.nearkin")

for heading, found in {
    "New to customer 0": new_to_you.recommend(0, n=3, only=in_stock),
    "Buy again": again.recommend(0, n=3, only=in_stock, seen="only"),
    "For a stranger": nk.Trending().fit(orders).recommend(history=[], n=3, only=in_stock),
    "Bought with tea-30": nk.top_matches(orders.baskets.T, "tea-30", n=3, metric="lift", min_overlap=3),
}.items():
    print(f"{heading}: {', '.join(one.id for one in found)}")
