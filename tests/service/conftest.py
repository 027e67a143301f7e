import pytest

from tests.service.servers import orders, serving, shop


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A server that no test writes to."""
    source = shop(tmp_path_factory.mktemp("shop"))
    with serving(source, "--item-info", source.with_name("items.csv")) as server:
        server.source = source
        yield server


@pytest.fixture(scope="session")
def tills(tmp_path_factory):
    """A server of order lines, which no test writes to."""
    source = orders(tmp_path_factory.mktemp("orders"))
    with serving(source, "--item-info", source.with_name("products.csv")) as server:
        server.source = source
        yield server


@pytest.fixture(scope="session")
def locked(tmp_path_factory):
    """A server of clicks with integer ids, behind a token."""
    source, token = tmp_path_factory.mktemp("clicks") / "clicks.csv", "sixteen-letters-or-more"
    source.write_text("user,item\n1,10\n1,11\n2,10\n2,11\n2,9007199254740993\n3,10\n")
    with serving(source, "--token", token) as server:
        server.token, server.headers["authorization"] = token, f"Bearer {token}"
        yield server
