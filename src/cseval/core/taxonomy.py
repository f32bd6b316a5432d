"""The paper's 11 categories and 42 subcategories, named in both languages."""

import csv
from pathlib import Path
from typing import NamedTuple


class TaxonomyNode(NamedTuple):
    slug: str
    en: str
    zh: str
    parent: str | None = None


with Path(__file__).with_name("taxonomy.tsv").open(encoding="utf-8", newline="") as _file:
    _ROWS = list(csv.reader(_file, delimiter="\t"))[1:]

CATEGORIES = {row[0]: TaxonomyNode(row[0], row[1], row[2]) for row in _ROWS}
SUBCATEGORIES = {row[3]: TaxonomyNode(row[3], row[4], row[5], parent=row[0]) for row in _ROWS}


def _index_slugs_by_name(areas: dict[str, TaxonomyNode]) -> dict[str, str]:
    return {name.casefold(): area.slug for area in areas.values() for name in area[:3] if name}


_CATEGORY_SLUGS = _index_slugs_by_name(CATEGORIES)
_SUBCATEGORY_SLUGS = _index_slugs_by_name(SUBCATEGORIES)


def resolve_category_slug(name: str) -> str:
    """The slug for a category's name in either language. A user's own name stays as it is."""
    return _CATEGORY_SLUGS.get(name.casefold(), name)


def resolve_subcategory_slug(name: str) -> str:
    """The slug for a subcategory's name in either language. A user's own name stays as it is."""
    return _SUBCATEGORY_SLUGS.get(name.casefold(), name)
