"""A recommender as a tree for the model file, and back. Loading runs no code from the file."""

import inspect
import os
from collections.abc import Mapping
from typing import Any

from nearkin import metrics
from nearkin.core.errors import InputError
from nearkin.data.normalize import NORMALIZERS
from nearkin.data.ratings import Ratings
from nearkin.features.table import Features
from nearkin.recommenders.model import Data, ListRules, Model
from nearkin.storage.model_file import read_model, write_model

_NOT_SAVED = {"threads"}  # it belongs to the machine, not to the model


class NeedsCodeError(InputError):
    """The file is sound, but its model needs code that this process lacks."""


def kind_of(cls: Any) -> str:
    return str(cls.name if cls.__module__.startswith("nearkin.") else f"own:{cls.__name__}")


def save(model: Any, path: str | os.PathLike[str]) -> None:
    write_model(path, tree_of(model))


def tree_of(model: Any) -> dict[str, Any]:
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
        `metric2=` for a hybrid's second. A class of your own must have been imported.

    Returns
    -------
    Recommender
    """
    return model_of(read_model(path, mapped=mmap), repr(os.fspath(path)), own_code)


def ratings_in(path: str | os.PathLike[str]) -> Ratings:
    """A saved model's ratings, which need none of its code."""
    match read_model(path):
        case {"data": {"ratings": Ratings() as ratings}}:
            return ratings
    raise InputError(f"The model file {os.fspath(path)!r} is damaged: it holds no ratings.")


def model_of(tree: Any, name: str, own_code: Mapping[str, Any]) -> Any:
    try:
        data = Data(**tree["data"])
        if not isinstance(data.ratings, Ratings) or not all(
            isinstance(info, Features | None) for info in data[1:3]
        ):
            raise InputError("its data is not ratings and tables")
        rules = ListRules(**tree["lists"]) if "lists" in tree else ListRules(False, False)
        model = _built(tree["model"], own_code).restored(data, tree["learned"], rules)
    except NeedsCodeError as error:
        raise NeedsCodeError(f"The model in {name} {error}") from None
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(f"The model file {name} is damaged: {str(error).rstrip('.')}.") from error
    return model


def _described(model: Any, own: dict[str, list[Any]]) -> dict[str, Any]:
    """`own` gathers the caller's code under each name: the parts of a hybrid may each have theirs."""
    settings = {name: _stored(value, own) for name, value in model.settings.items() if name not in _NOT_SAVED}
    for name in [name for name, stored in settings.items() if _is_code(stored)]:
        known, code = own.setdefault(name, []), getattr(model, name)
        if code not in known:
            known.append(code)
        if earlier := known.index(code):
            settings[name] = {"other code": earlier + 1}
    return {"kind": kind_of(type(model)), "settings": settings}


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
    kinds = {kind_of(cls): cls for cls in _subclasses(Model)}
    if (kind := described["kind"]) not in kinds:
        fix = "import that class first" if kind.startswith("own:") else "upgrade nearkin"
        raise NeedsCodeError(f"is of the kind {kind.removeprefix('own:')!r}: {fix}.")
    settings = {name: _restored(name, stored, own_code) for name, stored in described["settings"].items()}
    taken = inspect.signature(kinds[kind]).parameters
    absent = {name: value for name, value in kinds[kind].settings_if_absent.items() if name in taken}
    return kinds[kind](**absent | settings)


def _subclasses(cls: type) -> list[Any]:
    """Every class below `cls` that this process has defined. A file can name one, but never import one."""
    return [one for child in cls.__subclasses__() for one in (child, *_subclasses(child))]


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
        option = f" (--{name} MODULE:NAME)" * (name in ("metric", "normalize"))
        raise NeedsCodeError(
            f"uses a {name} of your own, which a file cannot hold: pass it as load(path, {name}=...){option}."
        )
    return own_code[name]
