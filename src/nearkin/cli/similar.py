"""`nearkin similar`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from nearkin.cli.choices import MetricOptions, RunOptions, only_one, saved_model
from nearkin.cli.console import say
from nearkin.cli.options import Info, Source, chosen_column
from nearkin.cli.output import Output
from nearkin.cli.parameters import Option
from nearkin.core.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from nearkin.data.ratings import Ratings
    from nearkin.features.table import Features
    from nearkin.metrics.metric import Metric
    from nearkin.recommenders import Recommender
    from nearkin.search import Partitions

_USUAL_LENGTH = 10
_THIN = 3


def similar(
    source: Source,
    metric_options: MetricOptions,
    tables: Info,
    run_options: RunOptions,
    output: Output,
    user: Annotated[str | None, Option(metavar="ID", help="Find users like this one.")] = None,
    item: Annotated[
        str | None, Option(metavar="ID", help="Find items like this one: an id or a title.")
    ] = None,
    all_users: Annotated[bool, Option("--all-users", help="Find every user's matches.")] = False,
    all_items: Annotated[bool, Option("--all-items", help="Find every item's matches.")] = False,
    n: Annotated[
        int | None, Option("-n", min=1, metavar="N", help="How long each list is: 10 by default.")
    ] = None,
    every_match: Annotated[
        bool, Option("--every-match", help="Set no limit on the lists, as for all pairs above --min-score.")
    ] = False,
    by: Annotated[
        Literal["user", "basket"] | None,
        Option(help="Compare items by the users who have them, or by baskets for what is bought together."),
    ] = None,
    against: Annotated[
        Path | None, Option(metavar="FILE", help="Take the matches from these ratings.")
    ] = None,
    to_folder: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Write all matches as a new folder of Parquet files, block by block."),
    ] = None,
) -> None:
    """Find the users or items most like one, or like each. SOURCE may be a saved model."""
    from nearkin.search import neighbor_blocks, top_matches, write_neighbors
    from nearkin.search.space import ALL

    only_one(user=user, item=item, all_users=all_users, all_items=all_items)
    of_items, asked = item is not None or all_items, user if item is None else item
    if by is not None and not of_items:
        raise InputError("--by says how items are compared: use it with --item or --all-items.")
    if (tables.user_info if of_items else tables.item_info) is not None:
        needed, unused = ("item", "user") if of_items else ("user", "item")
        raise InputError(f"These matches are {needed}s, so --{unused}-info has no use. Give --{needed}-info.")
    if every_match and n is not None:
        raise InputError("Give -n or --every-match, not both.")
    if asked is not None and (to_folder is not None or run_options != RunOptions()):
        raise InputError("--memory, --scheduler and --to-folder are for --all-users or --all-items.")
    if to_folder is not None:
        _check_folder(to_folder, output, tables)
    k, threads = ALL if every_match else n or _USUAL_LENGTH, metric_options.threads

    with run_options.opened() as running:
        query = _Query(
            source,
            metric_options,
            saved_model(source, tables, metric_options),
            of_items,
            by == "basket",
            against,
        )
        model, may_partition = query.model, run_options.scheduler is not None
        if model is not None and query.wants_look_alikes and not query.by_basket:
            if to_folder is not None:
                raise InputError("A model's own similar items go to one file: use -o, or name a --metric.")
            titles = query.titles(tables, model.ratings)
            if asked is None:
                blocks = model.similar_item_blocks(k, threads=threads, **running)
            else:
                blocks = iter([_table(model.similar_items(_resolved(asked, model.ratings.T, titles), k))])
        elif may_partition and (files := query.partitions()):
            titles = tables.items if of_items else tables.users
            blocks = neighbor_blocks(files[0], k, files[1], threads=threads, **running)
            if to_folder is not None:
                return write_neighbors(files[0], to_folder, k, files[1], threads=threads, **running)
        else:
            ratings = source.read() if model is None else model.ratings
            titles, (rows, known, metric) = query.titles(tables, ratings), query.comparison(ratings)
            id = None if asked is None else _resolved(asked, rows, titles)
            if metric_options.min_overlap is None:
                metric = _with_least_overlap(metric, rows, id, known)
            if to_folder is not None:
                return write_neighbors(rows, to_folder, k, metric, against=known, threads=threads, **running)
            if id is None:
                blocks = neighbor_blocks(rows, k, metric, against=known, threads=threads, **running)
            else:
                blocks = iter([_table(top_matches(rows, id, k, metric, against=known))])
        tally = _Tally(k)
        output.write(tally.counting(blocks), {"id": titles} | ({"neighbor": titles} if asked is None else {}))
    return tally.advise(metric_options, is_length_chosen=n is not None)


@dataclass(frozen=True)
class _Query:
    """What is compared, and how."""

    source: Source
    metric_options: MetricOptions
    model: "Recommender | None"
    of_items: bool
    by_basket: bool
    against: Path | None

    @property
    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in self.metric_options.given.items() if name != "threads"}

    @property
    def wants_look_alikes(self) -> bool:
        """Whether the items are compared as `similar_items` does it."""
        return self.of_items and not self.settings and self.against is None

    @property
    def names_metric(self) -> bool:
        """Whether the options or the model name a metric."""
        return "metric" in self.settings or bool(self.model and self.model.settings.get("metric"))

    def titles(self, tables: Info, ratings: "Ratings") -> "Features | None":
        """The table that names the rows: one that was given or saved, or else the ratings' own titles."""
        if not self.of_items:
            return tables.users if self.model is None else self.model.user_info
        given = tables.items if self.model is None else self.model.item_info
        has_titles = given is not None and given.title_column is not None
        return given if has_titles or self.against is not None else ratings.titles

    def metric_and_normalizer(self) -> tuple["Metric", Any]:
        """Those that the options name."""
        from nearkin import metrics

        settings = self.settings
        normalize = settings.pop("normalize", None)
        return metrics.get(settings.pop("metric", "cosine"), **settings), normalize

    def comparison(self, ratings: "Ratings") -> tuple["Ratings", "Ratings | None", "Metric"]:
        """The rows, those of --against, and the metric."""
        from nearkin.data.normalize import normalizer_of

        if self.wants_look_alikes:
            from nearkin.recommenders.defaults import for_similar_items

            ratings = ratings.baskets if self.by_basket else ratings
            rows, metric = for_similar_items(ratings, ratings.feedback)
            return rows, None, metric
        metric, normalize = self.metric_and_normalizer()
        if self.model is not None and not self.by_basket:  # its own settings fill in for those not given
            rows, metric = self.model.comparison("item" if self.of_items else "user", **self.settings)
            if self.against is None:
                return rows, None, metric
            if not self.settings.keys() & {"metric", "normalize"}:
                normalize = self.model.settings.get("normalize")
        if self.of_items and normalize is None and not self.names_metric:
            from nearkin.recommenders.defaults import without_quantities

            normalize = without_quantities

        def rows_of(ratings: "Ratings") -> "Ratings":
            normalized = normalizer_of(normalize)(ratings.baskets if self.by_basket else ratings)
            return normalized.T if self.of_items else normalized

        known = None if self.against is None else rows_of(self.source.read(self.against))
        return rows_of(ratings), known, metric

    def partitions(self) -> "tuple[Partitions, Metric] | None":
        """SOURCE as files for the workers to read, if nothing needs the ratings here. And the metric."""
        from nearkin.reading.options import ROLES
        from nearkin.search import Partitions
        from nearkin.search.overlap import is_blind_to_overlap

        source, (metric, normalize) = self.source, self.metric_and_normalizer()
        roles = {f"{role}_column": role for role in ROLES}
        folder, *more = source.paths
        if (
            not folder.is_dir()
            or next(folder.rglob("*.parquet"), None) is None
            or source.given.keys() - {*roles, "duplicates"}
            or any((more, self.of_items and not self.names_metric, self.by_basket, self.against, normalize))
            or (self.metric_options.min_overlap is None and is_blind_to_overlap(metric))
        ):
            return None
        chosen: dict[str, Any] = {role: chosen_column(getattr(source, name)) for name, role in roles.items()}
        return Partitions(folder, **chosen, duplicates=source.duplicates, is_transposed=self.of_items), metric


def _check_folder(folder: Path, output: Output, tables: Info) -> None:
    if output != Output() or tables != Info(skip_bad_rows=tables.skip_bad_rows):
        raise InputError("--to-folder writes Parquet with no titles: leave out -o, --format and the tables.")
    if folder.suffix.lower() == ".parquet":
        raise InputError("--to-folder makes a folder. For one Parquet file, use -o.")


def _resolved(text: str, rows: "Ratings", titles: "Features | None") -> Any:
    """The id of the row that `text` is or names."""
    from nearkin.features.titles import resolve

    id = resolve(text, rows.user_ids, titles, rows.matrix.sizes, rows.row_kind)
    if titles is not None and text not in rows.user_ids:
        say(f"Taking {text!r} for {titles.titles([id])[0]!r} (id {id}).")
    return id


def _with_least_overlap(metric: "Metric", rows: "Ratings", id: Any, known: "Ratings | None") -> "Metric":
    """The metric with a `min_overlap` chosen from the data, which is then shown."""
    from nearkin.search.overlap import least_overlap

    least = least_overlap(rows, metric, None if id is None else rows.user_ids.find(id), known)
    if least > metric.min_overlap:
        say(f"Matches have an overlap of at least {least}, chosen from the data. Set it with --min-overlap.")
    return metric.limited(min_overlap=least)


def _table(matches: Iterable[Any]) -> "pa.Table":
    """One list of matches, without titles: the output adds those."""
    from nearkin.data.results import Results
    from nearkin.search import Match

    return Results(matches, Match).to_arrow()


@dataclass
class _Tally:
    """Counts of what was written, from which to give advice."""

    k: int
    n_matches: int = 0
    n_thin: int = 0
    n_full: int = 0

    def counting(self, blocks: Iterable["pa.Table"]) -> Iterator["pa.Table"]:
        from nearkin.reading.arrow import numpy_of

        for block in blocks:
            if len(block):
                self.n_matches += len(block)
                self.n_thin += int((numpy_of(block["overlap"]) <= _THIN).sum())
                has_ranks = "rank" in block.column_names
                self.n_full += int(
                    (numpy_of(block["rank"]) == self.k).sum() if has_ranks else len(block) == self.k
                )
            yield block

    def advise(self, metric_options: MetricOptions, is_length_chosen: bool) -> None:
        if not self.n_matches:
            say("No matches: nothing shares enough ratings, or the metric is undefined for what does.")
        elif self.n_full and not is_length_chosen and (metric_options.min_score or 0) > 0:
            say(
                f"{self.n_full:,} of the lists stop at the default of {self.k} matches, and more may reach "
                "--min-score. For all of them, add --every-match."
            )
        elif (
            metric_options.min_overlap is None
            and metric_options.shrink is None
            and 2 * self.n_thin > self.n_matches
        ):
            say(
                f"{self.n_thin / self.n_matches:.0%} of these matches rest on {_THIN} shared ratings "
                "or fewer. Try --min-overlap 5 or --shrink 25."
            )
