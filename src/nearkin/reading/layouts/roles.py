"""Which column of a long table has which role. Where two readings are possible, the caller is asked."""

from collections.abc import Sequence

from nearkin.core.errors import InputError, Option
from nearkin.reading.layouts import guesses
from nearkin.reading.names import (
    RANKS_PER_TIER,
    Role,
    are_positions,
    is_duration_name,
    is_fact_name,
    is_id_name,
    is_never_a_rating,
    is_title_name,
    listed,
    role_of,
    roles_of,
    words_of,
)
from nearkin.reading.options import ROLES, Layout
from nearkin.reading.table import SourceTable

Found = dict[str, int]
"""The position of the column of each role. One column may hold both the users and the baskets."""

_OR_WIDE = (" For a sheet of users by items, use ", Option("wide", True), ".")
_WEAK_USER = 2 * RANKS_PER_TIER  # a column called "name" may name anything
_FEWEST_ROW_NUMBERS = 12
_LEAST_CODE = 1000


def find_roles(table: SourceTable, layout: Layout) -> Found:
    """Find the columns of a long table. With no "user" among them, the table is one person's."""
    found = {role: table.position(column) for role, column in layout.chosen.items()}
    own = [at for role, at in found.items() if role != "basket" or at != found.get("user")]
    if len(set(own)) < len(own):
        shared = [role for role, at in found.items() if own.count(at) > 1]
        raise table.error(f"One column cannot be both {' and '.join(shared)}.")
    wanted = {role for role in ROLES if getattr(layout, role) is None}
    is_named = table.has_header and not are_positions(table.names)
    found = (_by_name if is_named else _by_position)(table, found, wanted)
    if "user" not in found and "basket" in found:
        found["user"] = found["basket"]
    absent = [role for role in ("user", "item") if role in wanted and role not in found]
    if absent and not (absent == ["user"] and is_named and _is_one_person(table, found)):
        raise _lacking(table, absent)
    return {role: found[role] for role in (*ROLES, "step", "title") if role in found}


def _by_name(table: SourceTable, found: Found, wanted: set[str]) -> Found:
    roles = [_checked(table, at, role) for at, role in enumerate(roles_of(table.names))]
    for role in ("basket", "item", "rating", "time", "user", "event", "step"):
        is_wanted = role in wanted or (role == "step" and "time" in wanted and "time" not in found)
        # Stars say more than the kind of event that gave them.
        has_stars = "rating" in found and roles[found["rating"]] == ("rating", 0)
        if is_wanted and not (role == "event" and has_stars):
            found = found | _best_named(table, roles, role, found)
    found = _with_leftovers(table, found, wanted)
    rest = [at for at, name in enumerate(table.names) if name and at not in found.values()]
    if "event" in wanted and found.keys().isdisjoint(("event", "rating")):
        found |= _first("event", [at for at in rest if guesses.holds_usual_events(table, at)])
    if "rating" in wanted and found.keys().isdisjoint(("event", "rating")) and "item" in found:
        _refuse_unknown_numbers(table, rest if found.keys() & {"user", "basket"} else [])
    return found | _first("title", [at for at in rest if is_title_name(table.names[at])])


def _checked(table: SourceTable, at: int, role: Role) -> Role:
    """Withdraw or change the role of a name that the column's cells contradict."""
    name = table.names[at]
    if is_duration_name(name):
        if words_of(name)[-1].endswith("time") and guesses.holds_times(table, at):
            return Role("time", 2)  # view_time may be when, or for how long
        return role if guesses.is_numeric(table, at) and words_of(name) != ["hour"] else Role()
    if role.name == "rating" and guesses.holds_usual_events(table, at):
        return Role("event", 1)
    if role.name == "event" and not guesses.holds_few_labels(table, at):
        return Role()
    return Role() if role.name == "step" and not guesses.is_numeric(table, at) else role


def _best_named(table: SourceTable, roles: Sequence[Role], role: str, found: Found) -> Found:
    """The column whose name fits a role best, if any does."""
    named = [at for at, its in enumerate(roles) if its.name == role and at not in found.values()]
    if role == "user" and "basket" in found:
        named = [at for at in named if roles[at].rank < _WEAK_USER]
    filled = [at for at in named if not table.is_empty_column(at)]
    # An empty column is no candidate, unless going without it would hide that something is wrong.
    is_needed = role == "item" or (role == "user" and "basket" not in found)
    fitting = filled or [at for at in named if is_needed or roles[at] == ("rating", 0)]
    best = [at for at in fitting if roles[at].rank == min(roles[other].rank for other in fitting)]
    if len(best) > 1:  # a tie goes to a column with no gaps over one with many
        gaps = {at: table.empty_cells(at).mean() if table.n_rows else 0.0 for at in best}
        best = [at for at in best if min(gaps.values()) > 0 or gaps[at] < 0.25]
    if len(best) > 1 and role in ("user", "item", "rating", "time"):
        problem = f"The {role} may be any of {listed([table.names[at] for at in best])}"
        raise _unsure(table, problem, "Choose with ", Option(role), ".", *_OR_WIDE)
    return _first(role, sorted(best, key=lambda at: "id" not in words_of(table.names[at])))


def _with_leftovers(table: SourceTable, found: Found, wanted: set[str]) -> Found:
    """Find the user or the item among the other columns, if just one of them has no column by name."""
    has_user = "user" not in wanted or bool(found.keys() & {"user", "basket"})
    rest = [at for at, name in enumerate(table.names) if name and at not in found.values()]
    is_one_left = len(rest) == 1 and "rating" in found and not guesses.counts_rows(table, rest[0])
    if not has_user and "item" in found:
        return (
            found | {"user": rest[0]} if is_one_left and not _tells_of_item(table.names[rest[0]]) else found
        )
    if not has_user or "item" in found:
        return found
    if is_one_left:
        return found | {"item": rest[0]}
    if titles := [at for at in rest if is_title_name(table.names[at])]:
        return found | {"item": titles[0]}
    if "user" not in wanted and "user" not in found:
        return found | _first("item", [at for at in rest if _is_bare_name(table, at)])
    if "user" in found and "user" in wanted and _is_bare_name(table, found["user"]):  # one person's films
        own = _as_item(found, "user")
        return own if _is_one_person(table, own) else found
    rated = [role for role in ("basket", "event") if role in wanted and role in found]  # a session, a concert
    return _as_item(found, rated[0]) if rated and not rest and found.keys() >= {"user", "rating"} else found


def _tells_of_item(name: str) -> bool:
    return (
        is_title_name(name) or role_of(name).name == "item" or (is_fact_name(name) and not is_id_name(name))
    )


def _as_item(found: Found, role: str) -> Found:
    return {("item" if its == role else its): at for its, at in found.items()}


def _is_bare_name(table: SourceTable, at: int) -> bool:
    return words_of(table.names[at]) == ["name"]


def _is_one_person(table: SourceTable, found: Found) -> bool:
    """Whether a table with no users rates each item once, and has no column that could tell people apart."""
    if "rating" not in found or guesses.has_repeats(table, found["item"]):
        return False
    rest = {at: name for at, name in enumerate(table.names) if name and at not in found.values()}
    unknown = [at for at in rest if not role_of(rest[at]).name and not _tells_of_item(rest[at])]
    return not any(at < found["item"] or is_id_name(rest[at]) for at in unknown)


def _refuse_unknown_numbers(table: SourceTable, columns: list[int]) -> None:
    """Reading clicks would silently lose ratings that go by an unknown name."""
    for at in columns:
        if (
            not is_never_a_rating(table.names[at])
            and guesses.is_numeric(table, at)
            and not table.is_empty_column(at)
            and not guesses.holds_times(table, at)
            and not guesses.counts_rows(table, at, _FEWEST_ROW_NUMBERS)
        ):
            choose = ("Choose it with ", Option("rating"), ", or use ", Option("rating", False), ".")
            raise _unsure(table, f"Cannot tell whether {table.names[at]!r} holds ratings", *choose, *_OR_WIDE)


def _by_position(table: SourceTable, found: Found, wanted: set[str]) -> Found:
    """With no header the user and the item come first, and the cells tell the other roles."""
    rest = [at for at in range(len(table.names)) if at not in found.values()]
    if "user" in wanted and len(rest) > 2 and guesses.counts_rows(table, rest[0]):
        choose = ("Choose with ", Option("user"), ", or use ", Option("ignore"), ".")
        raise _unsure(table, "The first column may hold users or row numbers", *choose, *_OR_WIDE)
    if "user" in wanted and "basket" in found and len(rest) == ("item" in wanted):
        wanted = wanted - {"user"}
    for role in ("user", "item"):
        if role in wanted and rest:
            found = found | {role: rest.pop(0)}
    if wanted.isdisjoint(("rating", "time", "event")):
        return found
    rest = [at for at in rest if not guesses.counts_rows(table, at, _FEWEST_ROW_NUMBERS)]
    events = [at for at in rest if guesses.holds_usual_events(table, at)]
    times = [at for at in rest if guesses.holds_times(table, at)]
    others = [at for at in rest if at not in times + events]
    numeric = [at for at in others if guesses.is_numeric(table, at)]
    if events:  # beside a kind of event, a large number is a code and no quantity
        others = [
            at for at in others if at in numeric and (table.numbers(at).values < _LEAST_CODE).mean() > 0.5
        ]
        numeric = others
    # A lone column of text is taken for the ratings, so that "five" is an error and not a click.
    ratings = [at for at in numeric if len(numeric) == 1 or not guesses.is_constant(table, at)]
    for role, fitting in (("rating", ratings or numeric or others[:1]), ("time", times), ("event", events)):
        if role in wanted and len(fitting) > 1:
            names = listed([table.names[at] for at in fitting])
            problem = f"There is no header, and the {role} may be any of columns {names}."
            raise table.error(problem, " Choose with ", Option(role), ".", *_OR_WIDE)
        if role in wanted:
            found = found | _first(role, fitting)
    return found


def _first(role: str, columns: list[int]) -> Found:
    return {role: columns[0]} if columns else {}


def _lacking(table: SourceTable, absent: Sequence[str]) -> InputError:
    advice: list[str | Option] = ["Choose with ", Option(absent[0])]
    advice += [" and ", Option(absent[1])] if len(absent) > 1 else []
    advice += [", or for one person's ratings use ", Option("user", False)] if absent == ["user"] else []
    advice += [".", *_OR_WIDE]
    if table.is_untyped and table.has_header:
        advice += [" If that row is data, use ", Option("header", False), "."]
    return _unsure(table, f"Cannot tell which column holds the {' and the '.join(absent)}", *advice)


def _unsure(table: SourceTable, problem: str, *advice: str | Option) -> InputError:
    return table.error(f"{problem}. The columns are {listed(table.names)}. ", *advice)
