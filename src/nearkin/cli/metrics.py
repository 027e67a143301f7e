"""`nearkin metrics`."""

import inspect

from nearkin.cli.output import Output


def metrics(output: Output) -> None:
    """List the metrics, with their formulas and what each suits."""
    import pyarrow as pa

    from nearkin.core.arrays import arrow_texts
    from nearkin.metrics import CATALOGUE

    rows = [(make().name or "", *(inspect.getdoc(make) or "").split("\n\n")) for make in CATALOGUE.values()]
    if output.chosen_format == "table" and output.path is None:
        print("\n".join(f"{name}\n    {formula}\n    Suits: {suits}" for name, formula, suits in rows))
        print("\nx and y are two rows, n counts the columns that they share, and d = x - y.", flush=True)
    else:
        columns = [arrow_texts(list(column)) for column in zip(*rows, strict=True)]
        output.write(pa.Table.from_arrays(columns, ["name", "formula", "suits"]))
