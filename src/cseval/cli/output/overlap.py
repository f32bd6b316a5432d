"""What `cseval data overlap` prints."""

from cseval.cli.output.terminal import print_text
from cseval.quality.overlap.search import Overlap

_MAX_SHOWN_MATCHES = 20


def show_overlap(overlap: Overlap) -> None:
    for match in overlap.matches[:_MAX_SHOWN_MATCHES]:
        print_text(f"{match.file}:{match.line}: {match.question}")
    if len(overlap.matches) > _MAX_SHOWN_MATCHES:
        print("--json lists more.")
    print(
        f"{overlap.matched_questions:,} of {overlap.questions:,} questions were found, in "
        f"{overlap.matched_documents:,} of {overlap.documents:,} documents."
    )
