"""An audit in the terminal."""

from collections.abc import Callable

from cseval.cli.output.terminal import print_table, print_text
from cseval.core.taxonomy import SUBCATEGORIES
from cseval.quality.audit import Audit
from cseval.quality.near_duplicates import NearDuplicate
from cseval.quality.shortcut_baselines import ShortcutBaselines
from cseval.utils.text import clip_text

_MAX_EXAMPLES = 5
_BASELINES: dict[str, Callable[[ShortcutBaselines], float | None]] = {
    "Single choice, by chance": lambda g: g.chance,
    "  the commonest letter": lambda g: max(g.letters.values(), default=None),
    "  the longest option": lambda g: g.longest_option,
    "  the shortest option": lambda g: g.shortest_option,
    "  a classifier that sees only options": lambda g: g.options_only_classifier,
    "True/false, always true": lambda g: g.true_share,
    "Multiple answer, the commonest key": lambda g: g.commonest_multiple_key,
}


def show_audit(audit: Audit) -> None:
    print(f"{audit.questions:,} questions, {audit.keyed:,} with keys\n")
    for tag, counts in audit.coverage.items():
        if len(counts) > 12:
            sizes = f"{min(counts.values()):,} to {max(counts.values()):,}"
            print(f"{tag + ':':<13}{len(counts):,} values, with {sizes} questions each")
        elif counts:
            print_text(f"{tag + ':':<13}" + ", ".join(f"{k} {n:,}" for k, n in counts.items()))
    # A set that has none of them doesn't follow the taxonomy.
    if 0 < len(missing := audit.missing_subcategories) < len(SUBCATEGORIES):
        names = clip_text(", ".join(missing), 200)
        print(f"Lacks {len(missing)} of the {len(SUBCATEGORIES)} subcategories: {names}")
    print()
    _show_list("Malformed", audit.malformed)
    for gate, lines in audit.flagged.items():
        _show_list(f"Flagged as {gate}", lines)
    _show_list("Exact duplicates", _format_duplicates(audit.exact_duplicates))
    _show_list("Near duplicates", _format_duplicates(audit.near_duplicates))
    for name, duplicates in audit.overlap.items():
        _show_list(f"Also in {name}", _format_duplicates(duplicates))
    if audit.keyed:
        print()
        rows = [
            [
                name,
                *(
                    "-" if (v := get_score(g)) is None else f"{v:.1f}%"
                    for g in audit.guessing.values()
                ),
            ]
            for name, get_score in _BASELINES.items()
        ]
        print_table(["Score without reading the question", *audit.guessing], [rows], numeric={1, 2})


def _format_duplicates(duplicates: list[NearDuplicate]) -> list[str]:
    return [f"{pair.id} and {pair.twin} ({pair.similarity:.0%} alike)" for pair in duplicates]


def _show_list(heading: str, lines: list[str]) -> None:
    more = " (--json lists them all)" if len(lines) > _MAX_EXAMPLES else ""
    print_text("\n  ".join([f"{heading}: {len(lines):,}{more}", *lines[:_MAX_EXAMPLES]]))
