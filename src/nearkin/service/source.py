"""The file that is served: how it is read, and what is fixed about it until it is read again."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from nearkin.core.errors import InputError
from nearkin.recommenders import Recommender
from nearkin.service.log.folder import fingerprint_of
from nearkin.service.log.source_events import SourceEvents
from nearkin.service.posts import Intake
from nearkin.storage.model_file import is_model


class Loader(NamedTuple):
    """How to get the model, at the start and at each reload."""

    path: Path
    reading: str
    """The options that say who is who in the file."""
    fit: Callable[[], Recommender]
    names_metric: bool = False
    """Whether options say how to compare ratings. If not, the model's own similarity is the default."""

    def fingerprint(self) -> str:
        return fingerprint_of(self.path, self.reading)

    def load(self, fingerprint: str) -> tuple["Source", Recommender]:
        """Read the file, which had that fingerprint just before."""
        model, now = self.fit(), time.time()
        if self.fingerprint() != fingerprint:
            raise InputError(f"{str(self.path)!r} changed while it was read. Try again once it is whole.")
        fitted_at = self.path.stat().st_mtime if is_model(self.path) else now
        return Source(self, fingerprint, fitted_at, now, Intake.of(model), SourceEvents(model.ratings)), model


class Source(NamedTuple):
    """One reading of the file."""

    loader: Loader
    fingerprint: str
    fitted_at: float
    loaded_at: float
    intake: Intake
    events: SourceEvents
