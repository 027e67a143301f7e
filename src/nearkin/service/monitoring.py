"""`GET /metrics`: counts and durations in Prometheus' format. No label holds anything from a request."""

from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from nearkin.service.http.route import Route
from nearkin.service.live import Live

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)


class Monitor:
    def __init__(self, live: Live) -> None:
        self._registry = registry = CollectorRegistry()
        shared: dict[str, Any] = {"namespace": "nearkin", "registry": registry}
        labels = ["method", "route", "status"]
        self._seconds = Histogram("request_seconds", "Time to answer.", labels, buckets=_BUCKETS, **shared)
        self._observers: dict[Any, Any] = {}  # `labels` takes a lock, and longer than observing does
        self.events = Counter("events", "Posted events, as accepted or repeated.", ["outcome"], **shared)
        self.reloads = Counter("reloads", "Reloads, as done or failed.", ["outcome"], **shared)
        for counter, outcomes in (
            (self.events, ("accepted", "repeated")),
            (self.reloads, ("done", "failed")),
        ):
            for outcome in outcomes:
                counter.labels(outcome)
        for name, meaning, read in (
            ("ready", "1 once the model is warm.", lambda: live.is_ready),
            ("failing", "1 while updates fail.", lambda: live.trouble is not None),
            ("pending_changes", "Changes that the model has yet to learn.", lambda: live.view.n_changes),
            ("users", "Users in the model.", lambda: live.view.served.model.ratings.n_users),
            ("items", "Items in the model.", lambda: live.view.served.model.ratings.n_items),
            ("fitted_timestamp_seconds", "When the model was fitted.", lambda: live.view.source.fitted_at),
        ):
            Gauge(name, meaning, **shared).set_function(read)
        ProcessCollector(registry=registry)

    def observe(self, route: Route | None, status: int, seconds: float) -> None:
        labels = ("other", "other", status) if route is None else (route.method, route.path, status)
        if (observe := self._observers.get(labels)) is None:
            observe = self._observers[labels] = self._seconds.labels(*labels).observe
        observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)
