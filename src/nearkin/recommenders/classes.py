"""How a model file names a class, and finds it again among those that the process has defined."""

import hashlib
from collections.abc import Mapping
from types import CodeType, FunctionType
from typing import Any

from nearkin.core.errors import InputError
from nearkin.recommenders.model import Model

_OWN = "own:"
_PLAIN = (str, int, float, type(None))


class NeedsCodeError(InputError):
    """The file is sound, but its model needs code that this process lacks."""


def identity_of(cls: type[Model]) -> dict[str, str]:
    """Name a class. A user's own also gets what tells it from another of the same name."""
    if cls.__module__.startswith("nearkin."):
        return {"kind": cls.name}
    members = [(name, _spelled(member)) for name, member in vars(cls).items() if not name.startswith("__")]
    code = hashlib.sha256(repr((members, [base.__name__ for base in cls.__bases__])).encode()).hexdigest()
    return {"kind": _OWN + cls.__name__, "module": cls.__module__, "code": code[:16]}


def class_from(saved: Mapping[str, Any], offered: Mapping[str, Any]) -> type[Model]:
    """Find the class that `identity_of` named. A file can never import one.

    The one with the same code wins. Failing that, the user has edited it, and it must be the only one left.
    """
    kind = saved["kind"]
    name = kind.removeprefix(_OWN)
    if (
        name != kind
        and name in offered
        and isinstance(given := offered[name], type)
        and issubclass(given, Model)
    ):
        return given
    namesakes = [cls for cls in _subclasses(Model) if name in (cls.__name__, cls.name)]
    found = [(cls, known) for cls in namesakes if (known := identity_of(cls))["kind"] == kind]
    if not found:
        raise NeedsCodeError(
            f"is of the kind {name!r}: {'import that class first' if name != kind else 'upgrade nearkin'}."
        )
    module = saved.get("module")  # files of format 1 have neither this nor the code
    same_code = [pair for pair in found if pair[1].get("code") == saved.get("code")]
    # A script's class is in "__main__" there, and in a module of its own where it is imported.
    edited = [
        pair
        for pair in found
        if module in (None, pair[0].__module__) or "__main__" in (module, pair[0].__module__)
    ]
    left = same_code or edited
    left = [pair for pair in left if pair[0].__module__ == module] or left
    if len({(known.get("module"), known.get("code")) for _, known in left}) != 1:
        raise NeedsCodeError(
            f"is of a class {name} that nearkin cannot tell from others of that name: "
            f"pass it as load(path, {name}=...)."
        )
    return left[-1][0]


def _subclasses(cls: type[Model]) -> list[type[Model]]:
    return [one for child in cls.__subclasses__() for one in (child, *_subclasses(child))]


def _spelled(member: object) -> object:
    """What a class attribute does or holds, as far as that is the same in every process."""
    if isinstance(member, FunctionType):
        captured = [cell.cell_contents for cell in member.__closure__ or ()]
        return _spelled(member.__code__), [one for one in captured if isinstance(one, _PLAIN)]
    if isinstance(member, CodeType):
        return member.co_code, member.co_names, list(map(_spelled, member.co_consts))
    if isinstance(member, tuple | list):
        return list(map(_spelled, member))
    return member if isinstance(member, _PLAIN) else type(member).__name__
