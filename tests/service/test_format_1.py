"""Log folders that version 0.1.0 wrote open whole, and give the answers that it gave.

Each holds changed ratings, removals and forgotten users, partly in a snapshot and partly in the log of a
server that was killed.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.service.servers import serving

OPTIONS = {"stars": [], "counts": ["--duplicates", "sum"], "clicks": []}


@pytest.mark.parametrize("kind", OPTIONS)
def test_the_same_ratings_and_lists(tmp_path, kind):
    folder = shutil.copytree(Path(__file__).with_name("format-1") / kind, tmp_path / kind)
    [source], expected = folder.glob("source.*"), json.loads((folder / "answers.json").read_text())
    for _ in range(2):  # the second start reads what the first one left
        with serving(source, "--log", folder / "log", *OPTIONS[kind]) as server:
            for user, answers in expected.items():
                assert server.read("/ratings", user=user) == answers["ratings"]
                listed = server.read("/recommend", user=user, n=4)
                assert [one["id"] for one in listed] == [id for id, _ in answers["list"]]
                assert [one["score"] for one in listed] == pytest.approx([one[1] for one in answers["list"]])
            assert server.get("/ratings?user=gone").status_code == 404
