"""`nearkin similar`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from nearkin.cli.choices import Count, Likeness, Resources, only_one, saved_model
from nearkin.cli.console import say
from nearkin.cli.options import Info, Source, chosen_column
from nearkin.cli.output import Output
from nearkin.core.errors import InputError

if TYPE_CHECKING:
    from nearkin.data.ratings import Ratings

_THIN = 3


def similar(
    source: Source,
    likeness: Likeness,
    tables: Info,
    resources: Resources,
    output: Output,
    user: Annotated[str | None, Option(metavar="ID", help="Find users like this one.")] = None,
    item: Annotated[str | None, Option(metavar="ID", help="Find items like this one.")] = None,
    all_users: Annotated[bool, Option("--all-users", help="Find every user's matches.")] = False,
    all_items: Annotated[bool, Option("--all-items", help="Find every item's matches.")] = False,
    n: Count = 10,
    against: Annotated[
        Path | None, Option(metavar="FILE", help="Take the matches from these ratings.")
    ] = None,
    to_folder: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Write all matches as a new folder of Parquet files, block by block."),
    ] = None,
) -> None:
    """Find the users or items most like one, or like each. SOURCE may be a saved model."""
    from nearkin import metrics
    from nearkin.data.normalize import normalizer_of
    from nearkin.search import Match, neighbor_blocks, top_matches, write_neighbors
    from nearkin.search.graph import records_table

    only_one(user=user, item=item, all_users=all_users, all_items=all_items)
    model = saved_model(source, tables, likeness)
    settings = dict(likeness.given) if model is None else model.likeness_settings(likeness.given)
    normalized, threads = normalizer_of(settings.pop("normalize", None)), settings.pop("threads", None)
    metric = metrics.get(settings.pop("metric", "cosine"), **settings)
    by_item, id = item is not None or all_items, user if item is None else item
    if id is not None and (to_folder is not None or resources != Resources()):
        raise InputError("--memory, --scheduler and --to-folder are for --all-users or --all-items.")
    if to_folder is not None and (output != Output() or tables != Info(skip_bad_rows=tables.skip_bad_rows)):
        raise InputError("--to-folder writes Parquet with no titles: leave out -o, --format and the tables.")
    if to_folder is not None and to_folder.suffix.lower() == ".parquet":
        raise InputError("--to-folder makes a folder. For one Parquet file, use -o.")

    def rows_of(ratings: "Ratings") -> "Ratings":
        return normalized(ratings).T if by_item else normalized(ratings)

    with resources.opened() as running:
        info = (tables.items, tables.users) if model is None else (model.item_info, model.user_info)
        titles, known = info[not by_item], None if against is None else rows_of(source.read(against))
        rows: Any
        if model is not None and by_item and known is None and likeness.given.keys() <= {"threads"}:
            if to_folder is not None:
                raise InputError("A model's own similar items go to one file: use -o, or name a --metric.")
            if id is None:
                blocks = model.similar_item_blocks(n, threads=threads, **running)
            else:
                blocks = iter([records_table(model.similar_items(id, n), Match, model.ratings.item_ids)])
        elif id is not None:
            rows = rows_of(source.read() if model is None else model.ratings)
            found = top_matches(rows, id, n, metric, against=known)
            blocks = iter([records_table(found, Match, (rows if known is None else known).user_ids)])
        else:
            workers_may_read = resources.scheduler is not None and likeness.normalize is None
            if not workers_may_read or (rows := _partitions(source, by_item)) is None:
                rows = rows_of(source.read() if model is None else model.ratings)
            if to_folder is not None:
                return write_neighbors(rows, to_folder, n, metric, against=known, threads=threads, **running)
            blocks = neighbor_blocks(rows, n, metric, against=known, threads=threads, **running)
        named = {"id": titles, "neighbor": titles} if id is None else {"id": titles}
        counts: list[tuple[int, int]] = []
        output.write(_counted(blocks, counts), named)
    n_matches, n_thin = map(sum, zip(*counts, strict=True))
    return _advise(n_matches, n_thin, likeness)


def _partitions(source: Source, by_item: bool) -> Any:
    """SOURCE as files for the workers to read, if it is a folder and needs no option that those lack."""
    from nearkin.search import Partitions

    columns = {role: getattr(source, f"{role}_column") for role in ("user", "item", "rating", "time")}
    spelled = {f"{role}_column": name for role, name in columns.items()}
    if not source.path.is_dir() or source != Source(source.path, duplicates=source.duplicates, **spelled):
        return None
    chosen = {role: chosen_column(name) for role, name in columns.items()}
    return Partitions(source.path, **chosen, duplicates=source.duplicates, is_transposed=by_item)


def _counted(blocks: Iterable[Any], counts: list[tuple[int, int]]) -> Iterator[Any]:
    """Notes how many matches each block has, and how many of them are thin."""
    from nearkin.reading.arrow import numpy_of

    for block in blocks:
        counts.append((len(block), int((numpy_of(block["overlap"]) <= _THIN).sum()) if len(block) else 0))
        yield block


def _advise(n_matches: int, n_thin: int, likeness: Likeness) -> None:
    if not n_matches:
        say("No matches: nothing shares enough ratings, or the metric is undefined for what does.")
    elif likeness.min_overlap is None and likeness.shrink is None and 2 * n_thin > n_matches:
        say(
            f"{n_thin / n_matches:.0%} of these matches rest on {_THIN} shared ratings or fewer. "
            "Try --min-overlap 5 or --shrink 25."
        )
