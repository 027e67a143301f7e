"""The data of the rows. Unless a name says otherwise, a source gives a float32 CSR of users by items."""

import getpass
import hashlib
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.rows import MissingDataError, Source

# Each real set's file in the data folder, its separator and its header line.
FILES = {
    "amazon-toys": ("amazon-toys/rating.txt.gz", ",", None),
    "anime": ("anime/anime_ratings.dat", "\t", 0),
    "gowalla": ("gowalla/train.csv.gz", ",", 0),
    "gowalla-test": ("gowalla/test.csv.gz", ",", 0),
    "lastfm": ("lastfm/user_artists.dat", "\t", 0),
    "movielens-small": ("movielens-small/ratings.csv", ",", 0),
}
TINY_SIDE, TINY_RATINGS = 150, 3000


def real_frame(name, settings):
    """The set's columns: user, item and, where there is one, rating."""
    import pandas as pd

    file, separator, header = FILES[name]
    if settings.folder is None or not (settings.folder / file).exists():
        raise MissingDataError(f"needs {file} in the --data folder")
    rows = TINY_RATINGS if settings.tiny else None
    frame = pd.read_csv(settings.folder / file, sep=separator, header=header, nrows=rows).iloc[:, :3]
    return frame.set_axis(["user", "item", "rating"][: frame.shape[1]], axis=1)


def real(name):
    def load(settings):
        frame = real_frame(name, settings)
        cells = tuple(frame[side].factorize(sort=True)[0].astype(np.int32) for side in ("user", "item"))
        return sparse.csr_array((np.asarray(frame.get("rating", np.ones(len(frame))), np.float32), cells))

    return Source(name, load)


def generated(users, items, ratings, **tails):
    """Long-tailed stars. `tails` are the `skew` and `spread` of `long_tailed`."""
    label = "".join(f"-{name}{value:g}" for name, value in tails.items())

    def load(settings):
        shape = (users, items, ratings)
        if settings.tiny:
            height, width = min(users, TINY_SIDE), min(items, TINY_SIDE)
            shape = (height, width, min(ratings, TINY_RATINGS, height * width // 2))

        def write(path):
            from benchmarks.generate import long_tailed

            sparse.save_npz(path, long_tailed(*shape, **tails), compressed=False)

        recipe = Path(__file__).with_name("generate.py").read_bytes()
        return sparse.load_npz(cached(f"{_digest(recipe, repr((shape, tails)).encode())}.npz", write))

    return Source("x".join(map(_short, (users, items, ratings))) + label, load)


def _filled_rows(matrix):
    """No file would list an empty row, and similaripy fails if the last one is."""
    return matrix[np.flatnonzero(np.diff(matrix.indptr))]


def by_items(source):
    return source.then(lambda matrix: _filled_rows(matrix.T.tocsr()), "/items")


def by_users(source):
    return source.then(_filled_rows, "/users")


def both_ways(*sources):
    return [way(source) for source in sources for way in (by_items, by_users)]


def clicks(source):
    """Every entry as 1, so that no side reads a low rating as a dislike."""
    return source.then(lambda matrix: matrix.astype(bool).astype(np.float32))


def weights(source):
    """Values that are not whole numbers."""

    def blur(matrix):
        noise = np.random.default_rng(0).uniform(0.5, 1.5, matrix.nnz).astype(np.float32)
        return sparse.csr_array((matrix.data * noise, matrix.indices, matrix.indptr), shape=matrix.shape)

    return source.then(blur, "-weights")


def vectors(rows, width):
    """A dense array, like embeddings."""

    def load(settings):
        shape = (TINY_SIDE if settings.tiny else rows, width)
        return np.random.default_rng(0).standard_normal(shape, np.float32)

    return Source(f"dense-{_short(rows)}x{width}", load)


def trigrams(rows):
    """TF-IDF of the character 3-grams of made-up names, with a few very common words.

    A third of them repeat another with one letter left out.
    """

    def load(settings):
        from sklearn.feature_extraction.text import TfidfVectorizer

        random, count = np.random.default_rng(0), TINY_SIDE if settings.tiny else rows
        onsets, codas = [*"bcdfghjklmnprstvwz", "st", "tr", "ch", "br", ""], [*"nrslmtd", "", "", "", "ng"]
        syllables = np.array([a + b + c for a in onsets for b in "aeiou" for c in codas])
        words = np.array(["".join(random.choice(syllables, size)) for size in random.integers(2, 4, count)])
        shares = 1 / (np.arange(count) + 10)
        names = list(map(" ".join, random.choice(words, (count, 3), p=shares / shares.sum())))
        for at in range(1, count, 3):
            dropped = random.integers(len(names[at - 1]))
            names[at] = names[at - 1][:dropped] + names[at - 1][dropped + 1 :]
        vectorizer = TfidfVectorizer(analyzer="char", ngram_range=(3, 3), dtype=np.float32)
        return sparse.csr_array(vectorizer.fit_transform(names)).sorted_indices()

    return Source(f"trigrams-{_short(rows)}", load)


def as_csv(source, text_ids=False):
    """The path of a file of user, item and rating, in shuffled order."""

    def file_of(matrix):
        def write(path):
            import pyarrow as pa
            import pyarrow.csv

            entries, order = matrix.tocoo(), np.random.default_rng(0).permutation(matrix.nnz)
            columns = {"user": entries.row[order], "item": entries.col[order]}
            for name, size in zip(columns, matrix.shape, strict=True) if text_ids else ():
                spellings = pa.array(f"{name[0].upper()}{at * 2654435761 % 2**40:010X}" for at in range(size))
                columns[name] = spellings.take(columns[name])
            table = pa.table({**columns, "rating": entries.data[order]})
            pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))

        return cached(f"{_digest(matrix.indptr, matrix.indices, matrix.data)}-{text_ids}.csv", write)

    return source.then(file_of, "-text-ids.csv" if text_ids else ".csv")


def cached(name, write):
    """The path of a file in the temporary folder, which `write(path)` makes if it is not there yet."""
    folder = Path(tempfile.gettempdir()) / f"nearkin-benchmarks-{getpass.getuser()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if not (folder / name).exists():
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            write(Path(scratch, name))
            Path(scratch, name).replace(folder / name)
    return folder / name


def _digest(*parts):
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:16]


def _short(count):
    for unit, suffix in ((10**6, "M"), (10**3, "k")):
        if count and count % unit == 0:
            return f"{count // unit}{suffix}"
    return str(count)


NOTHING = Source("no-data", lambda settings: None)
ONE_MILLION = generated(6_040, 3_706, 1_000_000)
TEN_MILLION = generated(70_000, 10_000, 10_000_000)
NETFLIX_SHAPE = generated(480_000, 17_770, 100_000_000)
