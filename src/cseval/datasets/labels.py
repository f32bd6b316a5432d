"""Read a user's correct and incorrect labels for answers."""

from os import PathLike

from cseval.datasets.columns import ColumnMapper
from cseval.datasets.target_parser import parse_boolean_key
from cseval.errors import InputError
from cseval.tabular.reader import read_tables
from cseval.utils.text import clip_text


def read_labels(path: str | PathLike[str]) -> dict[str, bool]:
    """The labels by question id."""
    labels: dict[str, bool] = {}
    mapper = ColumnMapper({})
    for row in (row for table in read_tables(path) for row in table):
        record = mapper.extract_record(row)
        label = parse_boolean_key(record.get("label"), digits=True)
        if "id" not in record or label is None:
            cells = clip_text(", ".join(f"{name}={cell}" for name, cell in row.values.items()))
            raise row.create_error(f"expected an 'id', and a 'label' of 1 or 0, not: {cells}")
        if labels.setdefault(str(record["id"]), label) != label:
            raise row.create_error(f"the id {clip_text(str(record['id']))!r} has both labels.")
    if not labels:
        raise InputError(f"{path} has no labels.")
    return labels
