"""Requests made from the OpenAPI description get no 500, and replies fit that description."""

import subprocess
import sys

import pytest

from nearkin.service.routes import ROUTES
from tests.service.servers import orders, serving, shop

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# Most requests should name real ids and columns, or they would all end at 404.
SETTINGS = """
[dictionaries.ids]
values = ["007", "7", "NA", "a/b", "ann", "c1", "cup", "rake"]
[parameters]
"query.user" = { dictionary = "ids", probability = 0.8 }
"query.item" = { dictionary = "ids", probability = 0.8 }
"body.user" = { dictionary = "ids", probability = 0.8 }
"body.item" = { dictionary = "ids", probability = 0.8 }
"""


@pytest.mark.slow
@pytest.mark.parametrize(("source", "table"), [(shop, "items.csv"), (orders, "products.csv")])
def test_generated_requests(tmp_path, source, table):
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    with serving(source(tmp_path), "--item-info", tmp_path / table) as server:
        command = [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            str(server.base_url.join("/openapi.json")),
        ]
        options = f"--checks {CHECKS} --phases fuzzing --max-examples 25 --seed 0 --suppress-health-check all"
        patience = ["--request-timeout", "600"]
        run = subprocess.run(
            [*command, *options.split(), *patience], cwd=tmp_path, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stdout + run.stderr + server.said()
        assert f"Tested: {len(ROUTES)}" in run.stdout
        server.caught_up()
