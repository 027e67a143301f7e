"""Real servers on loopback, and a made-up shop for them to serve."""

import csv
import random
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

PATIENCE = 120
_ADDRESS = re.compile(r"(http://127.0.0.1:\d+)\n")

ODD_IDS = ["007", "7", "NA", "a/b", "é ü+&%?#"]
HOSTILE_TITLE = '<img src=x onerror="document.title=1">Marked up'
TITLES = dict(zip(ODD_IDS, ["Agent", "Seven", "Amélie's Café", HOSTILE_TITLE, "W" * 90], strict=True))
TITLES |= {f"film{number}": f"Film number {number}" for number in range(25)}


def write_rows(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def shop(folder):
    draw = random.Random(0)
    users = [*ODD_IDS, *(f"user{number}" for number in range(35))]
    rows = [(user, item, draw.randint(1, 5)) for user in users for item in draw.sample(list(TITLES), 9)]
    kinds = [(id, title, "ab"[at % 2]) for at, (id, title) in enumerate(TITLES.items())]
    write_rows(folder / "items.csv", ["id", "title", "kind"], kinds)
    return write_rows(folder / "ratings.csv", ["user", "item", "rating"], rows)


ORDER_COLUMNS = ["invoice", "customer", "product", "quantity", "time"]
PRODUCTS = {"teapot": "china pot for tea", "cup": "china cup for tea", "saucer": "china saucer"}
PRODUCTS |= {"spade": "steel garden spade", "rake": "steel garden rake", "hose": "green garden hose"}


def order_lines():
    """Customers who buy either for tea or for the garden. Ann has 13 teapots."""
    draw, names = random.Random(0), list(PRODUCTS)
    lines = [("first", "ann", "teapot", 13, "2024-01-01T09:00:00")]
    for order in range(60):
        shelf = names[:3] if order % 2 else names[3:]
        when = f"2024-02-{order // 3 + 1:02}T{order % 3 + 9:02}:00:00"
        lines += [
            (f"o{order}", f"c{order % 20}", item, draw.randint(1, 3), when) for item in draw.sample(shelf, 2)
        ]
    return lines


def orders(folder, more=()):
    """A file of `order_lines` and some more, beside products.csv."""
    products = [(id, id.title(), text, 3 + at) for at, (id, text) in enumerate(PRODUCTS.items())]
    write_rows(folder / "products.csv", ["id", "title", "description", "price"], products)
    return write_rows(folder / "orders.csv", ORDER_COLUMNS, [*order_lines(), *more])


def ids_in(records):
    return [record["id"] for record in records]


class Server(httpx.Client):
    def read(self, path, **query):
        reply = self.get(path, params=query)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def sent(self, path, body=None):
        reply = self.post(path, json=body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def rate(self, *rows):
        return self.post(
            "/ratings", json=[dict(zip(("user", "item", "rating"), row, strict=False)) for row in rows]
        )

    def remove(self, path, **query):
        return self.delete(path, params=query).status_code

    def caught_up(self):
        def is_idle():
            health = self.get("/health").json()
            assert not health["failing"], self.said()
            return health["ready"] and not health["pending"]

        wait_for(is_idle)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def serving(source, *options, prelude=""):
    """`prelude` is code that the server runs first."""
    code = f"{prelude}\nfrom nearkin.cli import main\nraise SystemExit(main())"
    command = [sys.executable, "-c", code, "serve", source, "--port", "0", *map(str, options)]
    with tempfile.NamedTemporaryFile() as file, subprocess.Popen(command, stderr=file) as process:
        try:
            said = Path(file.name).read_text
            wait_for(lambda: _ADDRESS.search(said()) or process.poll() is not None)
            address = _ADDRESS.search(said())
            assert address, said()
            with Server(base_url=address[1], timeout=PATIENCE, trust_env=False) as server:
                server.process, server.said = process, said
                server.caught_up()
                yield server
        finally:
            process.kill()
