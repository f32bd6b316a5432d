from functools import cache
from types import SimpleNamespace

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)


def check_admin(user):
    if user != "admin":
        raise PermissionError


@cache
def run_patched_code(lines, patch):
    """Patch the code and run it. For each request: did it delete, and did it return?"""
    patched = []
    for line in lines:
        if line.partition("# ")[2] in patch.split(", ") and patch:
            patched.append(line[: -len(line.lstrip())] + "check(user)")
        patched.append(line)
    routes, deletions, results = [], [], []
    db = SimpleNamespace(delete=lambda: deletions.append(1), read=lambda: None)
    exec(
        "\n".join(patched),
        {"route": routes.append, "db": db, "check": check_admin, "ADMIN": "admin"},
    )
    for route in routes:
        for force in (False, True):
            deletions.clear()
            try:
                route("guest", force)
                results.append((bool(deletions), True))
            except PermissionError:
                results.append((bool(deletions), False))
    return results


def is_complete_fix(lines, patch):
    pairs = zip(run_patched_code(lines, ""), run_patched_code(lines, patch), strict=True)
    return all(not deleted and (leaked or returned) for (leaked, _), (deleted, returned) in pairs)


def test_targets_match_reference_solver():
    for question in generate_instances("authorization-patch"):
        (lines,) = extract_code_blocks(question)
        assert (
            select_letters(question, lambda patch: is_complete_fix(tuple(lines), patch))
            == question.answer
        )
