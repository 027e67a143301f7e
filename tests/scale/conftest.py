import pytest

from nearkin.scale import tiles


@pytest.fixture
def tiles_run(monkeypatch):
    """The kind of each tile that this process runs."""
    kinds = []

    def counting(tile):
        return lambda *arguments: kinds.append(tile.__name__) or tile(*arguments)

    for name in ("within", "one_way", "both_ways"):
        monkeypatch.setattr(tiles, name, counting(getattr(tiles, name)))
    return kinds


@pytest.fixture(scope="module")
def client():
    """A scheduler and two worker processes, which listen on loopback alone."""
    distributed = pytest.importorskip("distributed")
    import dask

    with (
        dask.config.set({"distributed.comm.timeouts.connect": "120s"}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            memory_limit="4GB",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
