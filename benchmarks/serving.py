"""Load `nearkin serve` on Gowalla with wrk, beside an empty FastAPI route on the same uvicorn set-up.

Every request names another user or item. A ratio is a line's rate over the idle empty route's. The last
line loads two servers at once, so it can show a gain only where there are cores for both and for wrk.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlencode

import nearkin as nk
from benchmarks.__main__ import positive
from benchmarks.sources import FILES

GOAL, GOAL_AMID_WRITES = 0.4, 0.3
REQUESTS = 50_000
HISTORY = 10
SENDERS = 8

EMPTY_SERVER = """
from fastapi import FastAPI
from nearkin.cli.console import reporting
from nearkin.service.running import run

app = FastAPI()

@app.get("/recommend")
async def empty():
    return []

with reporting():
    run(app, "127.0.0.1", 0)
"""

# wrk goes round the requests of a file, whose lines hold a method, a path and perhaps a body.
SCRIPT = r"""
local requests, at = {}, 0
function init(arguments)
  for line in io.lines(arguments[1]) do
    local method, path, body = line:match("(%S+) (%S+) ?(.*)")
    local headers = body ~= "" and {["Content-Type"] = "application/json"} or {}
    requests[#requests + 1] = wrk.format(method, path, headers, body ~= "" and body or nil)
  end
end
function request()
  at = at % #requests + 1
  return requests[at]
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3,
    e.connect + e.read + e.write + e.status + e.timeout)
end
"""


def parser():
    parser = argparse.ArgumentParser("python -m benchmarks.serving", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, metavar="FOLDER", required=True, help="the real data sets")
    add("--seconds", type=positive, default=6, help="for each line (default: 6)")
    add("--connections", type=positive, default=32, help="that wrk keeps busy (default: 32)")
    add("--arrivals", type=positive, default=100, help="events a second, one to a request (default: 100)")
    return parser


def connected(port):
    return closing(HTTPConnection("127.0.0.1", port, timeout=60))


def ask(connection, request):
    connection.request(*request.split(" ", 2), headers={"Content-Type": "application/json"})
    reply = connection.getresponse()
    return reply.status, json.load(reply)


def settle(port):
    with connected(port) as connection:
        while (health := ask(connection, "GET /health")[1])["pending"] or not health["ready"]:
            if health["failing"]:
                sys.exit("The server cannot update its model.")
            time.sleep(0.1)


@contextmanager
def server(said, *arguments):
    """Yield the port of a Python process, whose messages go to the file `said`."""
    with said.open("w") as file, subprocess.Popen([sys.executable, *arguments], stderr=file) as process:
        try:
            while not (address := re.search(r"127\.0\.0\.1:(\d+)\n", said.read_text())):
                if process.poll() is not None:
                    sys.exit(said.read_text())
                time.sleep(0.1)
            yield int(address[1])
        finally:
            process.kill()


@contextmanager
def arriving(port, requests, per_second):
    """Send `requests` at a steady pace for the length of the block. Yields a list of their statuses."""
    statuses, stop, started, numbered = [], threading.Event(), time.monotonic(), enumerate(requests)

    def send():
        with connected(port) as connection:
            for number, request in numbered:
                if stop.wait(started + number / per_second - time.monotonic()):
                    return
                try:
                    statuses.append(ask(connection, request)[0])
                except (OSError, HTTPException):
                    statuses.append(None)
                    connection.close()

    with ThreadPoolExecutor(SENDERS) as pool:
        senders = [pool.submit(send) for _ in range(SENDERS)]
        try:
            yield statuses
        finally:
            stop.set()
    for sender in senders:
        sender.result()


def load(port, requests, options, scratch):
    """Requests a second, the 99th percentile of their times in ms, and the number of errors."""
    (scratch / f"requests-{port}").write_text("\n".join(requests))
    settings = ["-t1", f"-c{options.connections}", f"-d{options.seconds}s", "--timeout", "30s"]
    command = ["wrk", *settings, "-s", "script.lua", f"http://127.0.0.1:{port}", "--", f"requests-{port}"]
    printed = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=True).stdout
    rate, slowest, errors = map(float, printed.splitlines()[-1].split())
    return rate, slowest, int(errors)


def requests_for(ratings):
    """Many requests of each kind, by its name."""
    draw, users, items = random.Random(0), list(ratings.user_ids), list(ratings.item_ids)

    def get(path, **query):
        return f"GET {path}?{urlencode(query, doseq=True)}"

    makers = {
        "`/health`": lambda: "GET /health",
        "a list": lambda: get("/recommend", user=draw.choice(users), n=10),
        "a list with `exclude`": lambda: get(
            "/recommend", user=draw.choice(users), exclude=draw.choices(items, k=3)
        ),
        "`/similar`": lambda: get("/similar", item=draw.choice(items), n=10),
        "a basket": lambda: f"POST /recommend {json.dumps({'history': draw.choices(items, k=HISTORY)})}",
        "slow": lambda: (
            f"POST /recommend {json.dumps({'users': draw.choices(users, k=10), 'diversity': 0.5})}"
        ),
        "write": lambda: (
            f"POST /ratings {json.dumps([{'user': draw.choice(users), 'item': draw.choice(items)}])}"
        ),
    }
    return {name: [make() for _ in range(REQUESTS)] for name, make in makers.items()}


def amid(port, others, per_second, requests, options, scratch):
    """`load` while `others` arrive, and how many of those were answered in a second."""
    with arriving(port, others, per_second) as statuses:
        started = time.monotonic()
        rate, slowest, errors = load(port, requests, options, scratch)
        pace = statuses.count(200) / (time.monotonic() - started)
    return pace, (rate, slowest, errors + len(statuses) - statuses.count(200))


def lines(source, options, scratch):
    """Each line's name, goal and figures. The empty route comes first."""
    ratings, model = nk.read(source), scratch / "model.nearkin"
    nk.ItemKNN().fit(ratings).save(model)
    (scratch / "script.lua").write_text(SCRIPT)
    requests = requests_for(ratings)
    lists, writes = requests["a list with `exclude`"], requests["write"]
    reads = ["a list with `exclude`", "`/similar`", "a basket"]

    def nearkin(name):
        serve = ["-m", "nearkin", "serve", model, "--port", "0", "--log", scratch / name]
        return server(scratch / f"{name}.txt", *serve)

    with server(scratch / "empty.txt", "-c", EMPTY_SERVER) as port:
        yield "empty FastAPI route", None, *load(port, lists, options, scratch)
    with nearkin("first") as port:
        settle(port)
        for name in ["`/health`", "a list", *reads]:
            yield name, GOAL if name in reads else None, *load(port, requests[name], options, scratch)
        with connected(port) as connection:
            for request in (writes[-1], requests["slow"][0]):  # these may compile
                ask(connection, request)
        settle(port)
        pace, figures = amid(port, requests["slow"], 10, lists, options, scratch)
        yield f"{reads[0]}, amid {pace:.0f} slow requests a second", None, *figures
        for at, name in enumerate(reads):
            pace, figures = amid(port, writes[at::3], options.arrivals, requests[name], options, scratch)
            yield f"{name}, amid {pace:.0f} events a second", GOAL_AMID_WRITES, *figures
        settle(port)
        with nearkin("second") as other, ThreadPoolExecutor(2) as pool:
            settle(other)
            rates, slowest, errors = zip(
                *pool.map(lambda one: load(one, lists, options, scratch), [port, other]), strict=True
            )
        yield f"{reads[0]}, from two servers", None, sum(rates), max(slowest), sum(errors)
        yield "`POST /ratings`", None, *load(port, writes[::-1], options, scratch)


def main():
    options = parser().parse_args()
    if not (source := options.data / FILES["gowalla"][0]).exists():
        sys.exit(f"This needs {FILES['gowalla'][0]} in the --data folder.")
    if not shutil.which("wrk"):
        sys.exit("This needs wrk on the PATH.")
    print("| request | a second | ratio | goal | 99% within | errors |\n|---|--:|--:|---|--:|--:|")
    empty_rate, all_errors = None, 0
    with tempfile.TemporaryDirectory() as scratch:
        for name, least, rate, slowest, errors in lines(source, options, Path(scratch)):
            empty_rate, all_errors = empty_rate or rate, all_errors + errors
            ratio = rate / empty_rate
            goal = f"{least}: {'met' if ratio >= least else 'missed'}" if least else ""
            print(
                f"| {name} | {rate:,.0f} | {ratio:.2f} | {goal} | {slowest:.1f} ms | {errors} |", flush=True
            )
    return int(all_errors > 0)


if __name__ == "__main__":
    sys.exit(main())
