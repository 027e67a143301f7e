"""`nearkin match`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from nearkin.cli.choices import Budget, Threads
from nearkin.cli.console import say
from nearkin.cli.output import Output
from nearkin.cli.parameters import Argument, Option
from nearkin.core.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from nearkin.core.arrays import Array
    from nearkin.core.ids import Id
    from nearkin.data.ratings import Ratings
    from nearkin.reading.formats.dialect import Dialect
    from nearkin.search import Graph


def match(
    output: Output,
    file: Annotated[Path, Argument(metavar="FILE", help="A table with a column of names.")],
    other: Annotated[
        Path | None, Argument(metavar="[OTHER]", help="Find the names of FILE in this table.")
    ] = None,
    column: Annotated[
        str | None, Option(metavar="NAME", help="The column of names: its name, or its number from 1.")
    ] = None,
    other_column: Annotated[
        str | None, Option(metavar="NAME", help="That of OTHER, if it has another name.")
    ] = None,
    id_column: Annotated[
        str | None, Option(metavar="NAME", help="Tell rows by this column, and not by their number.")
    ] = None,
    other_id_column: Annotated[
        str | None, Option(metavar="NAME", help="That of OTHER, if it has another name.")
    ] = None,
    min_score: Annotated[
        float, Option(min=0, max=1, metavar="X", help="The lowest score of a match. Equal names score 1.")
    ] = 0.8,
    n: Annotated[
        int | None, Option("-n", min=1, metavar="N", help="Keep the best N matches of a row, and not all.")
    ] = None,
    groups: Annotated[
        bool, Option("--groups", help="List the groups of rows that match, in place of the pairs.")
    ] = False,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None,
    delimiter: Annotated[str | None, Option(metavar="TEXT", help="What stands between cells.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text encoding, such as cp1252.")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    threads: Threads = None,
    memory: Budget = None,
) -> None:
    """Find the names in a table that are nearly the same, or match one table's names with another's."""
    from nearkin.core.resources import Resources
    from nearkin.data.text import ngrams
    from nearkin.metrics import cosine
    from nearkin.reading.formats.dialect import Dialect
    from nearkin.search.matches import graph_of

    if other is None and (other_column is not None or other_id_column is not None):
        raise InputError("--other-column and --other-id-column need a second file.")
    if groups and (other is not None or n is not None):
        raise InputError("--groups joins all the matches within one file: leave out OTHER and -n.")
    resources, metric = Resources.of(threads, memory), cosine.limited(min_score=min_score)
    dialect = Dialect(header=header, delimiter=delimiter, encoding=encoding, sheet=sheet, of_features=True)
    ours = theirs = _read(file, dialect, column, id_column)
    if other is not None:
        theirs = _read(other, dialect, other_column or column, other_id_column or id_column, "--other-column")

    # Each spelling counts once towards the rarity of its letters, however many rows repeat it.
    spellings = list(dict.fromkeys([*ours.texts, *theirs.texts]))

    def vectors(texts: list[str]) -> "Ratings":
        numbered: dict[Id, str] = dict(enumerate(texts))
        return ngrams(numbered, corpus=None if texts == spellings else spellings)

    if groups:
        table = _groups(graph_of(vectors(spellings), metric, None, resources), spellings, ours)
    else:
        rows, known = vectors(ours.texts), None if other is None else vectors(theirs.texts)
        table = _pairs(graph_of(rows, metric, n, resources, known), ours, theirs, other is None and n is None)
    output.write(table)
    if not len(table):
        say(f"No names match with a score of {min_score:g} or more. Try a lower --min-score.")


class _Names(NamedTuple):
    """The rows of one file."""

    texts: list[str]
    labels: "pa.Array"
    """What tells each row: its id, or its number from 1."""
    label_name: str

    def columns(self, rows: "Array", prefix: str = "") -> dict[str, "pa.Array"]:
        """The labels and the names of some rows."""
        from nearkin.core.arrays import arrow_array, arrow_texts

        positions = arrow_array(rows)
        names = arrow_texts(self.texts).take(positions)
        return {prefix + self.label_name: self.labels.take(positions), f"{prefix}name": names}


def _read(
    path: Path, dialect: "Dialect", column: str | None, id_column: str | None, flag: str = "--column"
) -> _Names:
    from dataclasses import replace

    import numpy as np

    from nearkin.core.arrays import arrow_array, arrow_texts
    from nearkin.reading.arrow import spelling
    from nearkin.reading.formats.opening import open_table
    from nearkin.reading.names import listed

    table = open_table(path, replace(dialect, chosen=tuple(filter(None, (column, id_column)))))
    if column is None and len(table.names) > 1:
        raise table.error(f"Say which column has the names, with {flag}. There are {listed(table.names)}.")
    if column is None and dialect.header is None and table.has_header and table.is_untyped:
        say(f"{table.source}: took {table.names[0]!r} for the header. If it is a name, add --no-header.")
    if len(table.overlong):
        raise table.error(f"At {table.place(table.overlong[0])} there are more cells than columns.")

    def cells(name: str | None) -> list[str]:
        return list(map(spelling, table.column(0 if name is None else table.position(name)).to_pylist()))

    if id_column is None:
        return _Names(cells(column), arrow_array(np.arange(1, table.n_rows + 1)), "row")
    return _Names(cells(column), arrow_texts(cells(id_column)), "id")


def _pairs(graph: "Graph", ours: _Names, theirs: _Names, each_once: bool) -> "pa.Table":
    """A line for each match, in the order of the file and then best first."""
    import numpy as np
    import pyarrow as pa

    from nearkin.core import ragged
    from nearkin.core.arrays import arrow_array

    rows, best = ragged.owners(graph.best), graph.best
    kept = rows < best.positions if each_once else np.ones(len(rows), bool)
    columns = ours.columns(rows[kept]) | theirs.columns(best.positions[kept], "match_")
    return pa.Table.from_arrays([*columns.values(), arrow_array(best.scores[kept])], [*columns, "score"])


def _groups(graph: "Graph", spellings: list[str], names: _Names) -> "pa.Table":
    """A line for each row that is in a group of two or more, the largest group first."""
    import numpy as np
    import pyarrow as pa

    from nearkin.core.arrays import arrow_array
    from nearkin.reading.arrow import numpy_of

    position_of = {text: at for at, text in enumerate(spellings)}
    positions = np.array([position_of[text] for text in names.texts], np.int64)
    labels = numpy_of(graph.groups()["group"])[positions]
    sizes = np.bincount(labels)[labels] * (graph.rows.matrix.sizes[positions] > 0)  # a blank matches nothing
    rows = np.lexsort((labels, -sizes))[: np.count_nonzero(sizes > 1)]
    numbers = np.cumsum(np.diff(labels[rows], prepend=-1) != 0)
    columns = {"group": arrow_array(numbers)} | names.columns(rows)
    return pa.Table.from_arrays(list(columns.values()), list(columns))
