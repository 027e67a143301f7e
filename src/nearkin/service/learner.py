"""Teaching a model some edits, whatever they leave of its data."""

from typing import NamedTuple

from nearkin.core.errors import InputError
from nearkin.recommenders import Popular, Recommender
from nearkin.service.log.edits import Edits


class Learner(NamedTuple):
    """A model, or a stand-in for one that its data no longer fits, such as a predictor with no ratings."""

    model: Recommender
    recipe: Recommender | None = None
    """The unfitted model that `model` stands in for."""
    trouble: str | None = None

    def after(self, edits: Edits) -> "Learner":
        """The edits hold even if the model cannot learn them, since they may be a user's forgetting."""
        if edits.is_empty:
            return self
        data = edits.applied_to(self.model.data)
        try:
            if self.recipe is None:
                return Learner(self.model.with_data(data))
            return Learner(self.recipe.unfitted().fit(*data[:3], feedback=data.kind))
        except InputError as error:
            trouble = f"{error} Until the model can be fitted again, lists are of popular items."
            stand_in = Popular().fit(*data[:3], feedback=data.kind)
            return Learner(stand_in, self.recipe or self.model.unfitted(), trouble)
