"""The library's messages, with their options spelled as flags."""

from nearkin.core.errors import NearkinError, NearkinWarning, Option

_COLUMNS = ("user", "item", "rating", "time", "basket", "event", "ignore", "title")
_RENAMED = {"id": "info-id-column", "client": "scheduler", **{name: f"{name}-column" for name in _COLUMNS}}
_OPPOSITES = {"wide": "--long"}


def flag_for(option: Option) -> str:
    """An option as it is typed in a command."""
    name = _RENAMED.get(option.name, option.name.replace("_", "-"))
    flag = f"-{name}" if len(name) == 1 else f"--{name}"
    if option.value is ... or option.value is True:
        return flag
    if option.value is False:
        return f"{flag} none" if option.name in _COLUMNS else _OPPOSITES.get(name, f"--no-{name}")
    return f"{flag} {option.value}"


def message_of(problem: BaseException | str) -> str:
    """The text of an error or a warning, for someone at the command line."""
    return problem.spelled(flag_for) if isinstance(problem, NearkinError | NearkinWarning) else str(problem)
