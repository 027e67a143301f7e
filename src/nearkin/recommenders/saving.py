"""A recommender as a tree for the model file, and back. Loading runs no code from the file."""

import inspect
import os
from collections.abc import Mapping
from typing import Any

from nearkin import metrics
from nearkin.core.errors import InputError, Option
from nearkin.data.normalize import NORMALIZERS
from nearkin.data.ratings import Ratings
from nearkin.features.table import Features
from nearkin.recommenders.classes import NeedsCodeError, class_from, identity_of
from nearkin.recommenders.model import Data, ListRules, Model
from nearkin.storage.model_file import read_model, write_model

__all__ = ["NeedsCodeError", "load", "load_offering", "model_of", "ratings_in", "save", "tree_of"]

_NOT_SAVED = {"threads"}  # it belongs to the machine, not to the model


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file."""
    write_model(path, tree_of(model))


def tree_of(model: Model) -> dict[str, Any]:
    """Describe a fitted model as the tree that a model file holds."""
    return {
        "model": _described(model, {}),
        "data": model.data._asdict(),
        "learned": model.state(),
        "lists": model.list_rules._asdict(),
    }


def load(path: str | os.PathLike[str], *, mmap: bool = False, **own_code: object) -> Any:
    """Open a saved recommender. No code in the file is run.

    Parameters
    ----------
    path : str or path
        A file that `save` wrote.
    mmap : bool, default False
        Map the arrays from the file and do not copy them, so that processes share them. While the model is
        in use, replace that file only by `save` or a rename, and never copy over it.
    **own_code
        Any metric or normalizer of your own that the model used, under the same name: `metric=mine`, and
        `metric2=` for a hybrid's second. A class of your own must have been imported. Where several have
        its name, pass the right one under that name. A file keeps no `threads` setting, so that can be
        given here too.

    Returns
    -------
    Recommender
    """
    offer = _Offer(own_code)
    model = load_offering(path, offer, mmap)
    for name in own_code.keys() - offer.asked_for:
        raise InputError(f"The model in {os.fspath(path)!r} uses no {name} of your own, so leave that out.")
    return model


def load_offering(path: str | os.PathLike[str], own_code: Mapping[str, Any], mmap: bool = False) -> Any:
    """As `load`, with code that the model may or may not need."""
    return model_of(read_model(path, mapped=mmap), repr(os.fspath(path)), own_code)


class _Placeholder(str):
    """A value in a message that is "..." in Python, and its own text on the command line."""

    def __repr__(self) -> str:
        return "..."


class _Offer(dict[str, Any]):
    """The caller's code, which notes what the model asks for."""

    asked_for: frozenset[str] = frozenset()

    def __getitem__(self, name: str) -> Any:
        self.asked_for |= {name}
        return super().__getitem__(name)


def ratings_in(path: str | os.PathLike[str]) -> Ratings:
    """Read a saved model's ratings, which need none of its code."""
    match read_model(path):
        case {"data": {"ratings": Ratings() as ratings}}:
            return ratings
    raise InputError(f"The model file {os.fspath(path)!r} is damaged: it holds no ratings.")


def model_of(tree: Any, name: str, own_code: Mapping[str, Any]) -> Any:
    """Build a fitted model from the tree of the file that messages call `name`."""
    try:
        data = Data(**tree["data"])
        if not isinstance(data.ratings, Ratings) or not all(
            isinstance(info, Features | None) for info in data[1:3]
        ):
            raise InputError("its data is not ratings and tables")
        if "lists" not in tree and data.kind is not None:  # ratings of format 1 do not know their kind
            source = data.ratings.source._replace(rules=data.ratings.source.rules._replace(kind=data.kind))
            data = data._replace(
                ratings=Ratings.from_parts(data.ratings.parts, data.ratings.is_transposed, False, source)
            )
        rules = ListRules(**tree["lists"]) if "lists" in tree else ListRules(False, False)
        model = _built(tree["model"], own_code).restored(data, tree["learned"], rules)
    except NeedsCodeError as error:
        raise NeedsCodeError(f"The model in {name} ", *error.args) from None
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(f"The model file {name} is damaged: {str(error).rstrip('.')}.") from error
    return model


def _described(model: Any, own: dict[str, list[Any]]) -> dict[str, Any]:
    """Describe a model's class and settings. `own` gathers the caller's code, part by part of a hybrid."""
    settings = {name: _stored(value, own) for name, value in model.settings.items() if name not in _NOT_SAVED}
    for name in [name for name, stored in settings.items() if _is_code(stored)]:
        known, code = own.setdefault(name, []), getattr(model, name)
        if code not in known:
            known.append(code)
        if earlier := known.index(code):
            settings[name] = {"other code": earlier + 1}
    return {**identity_of(type(model)), "settings": settings}


def _is_code(stored: Any) -> bool:
    return "code" in stored or any("code" in member for member in stored.get("list", ()))


def _stored(setting: Any, own: dict[str, list[Any]]) -> Any:
    """Each setting as {what it is: its content}, so that no plain value can pass for another kind."""
    if isinstance(setting, Model):
        return {"model": _described(setting, own)}
    if isinstance(setting, list | tuple):
        return {"list": [_stored(member, own) for member in setting]}
    if isinstance(setting, metrics.Metric):
        return {"value": spec} if (spec := metrics.spec_of(setting)) else {"code": repr(setting)}
    if not callable(setting):
        return {"value": setting}
    if setting in NORMALIZERS.values() or setting in metrics.CATALOGUE.values():
        return {"value": setting.__name__}
    if type(setting).__module__.startswith("nearkin."):
        return {"value": setting.text}
    return {"code": getattr(setting, "__name__", type(setting).__name__)}


def _built(described: Any, own_code: Mapping[str, Any]) -> Any:
    """Make the unfitted model that `_described` describes."""
    kind = class_from(described, own_code)
    settings = {name: _restored(name, stored, own_code) for name, stored in described["settings"].items()}
    taken = inspect.signature(kind).parameters
    absent = {name: value for name, value in kind.settings_if_absent.items() if name in taken}
    not_saved = {name: own_code[name] for name in _NOT_SAVED if name in taken and name in own_code}
    return kind(**absent | settings | not_saved)


def _restored(name: str, stored: Any, own_code: Mapping[str, Any]) -> Any:
    ((what, content),) = stored.items()
    if what == "model":
        return _built(content, own_code)
    if what == "value":
        return content
    if what == "list" and not _is_code(stored):
        return [_restored(name, member, own_code) for member in content]
    name = f"{name}{content}" if what == "other code" else name
    if isinstance(own_code.get(name), str | None):  # a built-in's name is not the code that was fitted
        # Only these two have a flag.
        how = Option(name, _Placeholder("MODULE:NAME")) if name in ("metric", "normalize") else f"{name}="
        raise NeedsCodeError(f"uses a {name} of your own, which a file cannot hold: load it with ", how, ".")
    return own_code[name]
