"""What holds for every test."""

import pytest

from nearkin.engine import plan


@pytest.fixture(autouse=True, scope="session")
def always_compiled():
    """A tiny table would run compiled or in Python by what the cache holds. Here it takes `forced("plain")`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "MOST_PLAIN_ENTRIES", 0)
        yield
