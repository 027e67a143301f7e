"""What holds for every test."""

import pytest

from nearkin.engine import plan


@pytest.fixture(autouse=True, scope="session")
def always_compiled():
    """Run tiny tables compiled, whatever the cache holds. A test asks for Python with `forced("plain")`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "MOST_PLAIN_ENTRIES", 0)
        yield
