"""Who decided what, about which wording."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from msgspec.structs import replace

from cseval.authoring.records import CrosscheckResult, Decision, Draft, hash_prompt
from cseval.authoring.workspace import StaleDecisionError, open_workspace
from cseval.core.question import Question
from cseval.errors import InputError
from cseval.quality.validators import ValidationIssue
from tests.support.mock_author import add_decision, read_standings

FIRST = Question(
    id="d", type="single", language="en", question="Which?", options=("x", "y"), answer="A"
)
SECOND = replace(FIRST, question="Which one?")


def create_workspace(*answers, issues=()):
    with open_workspace(create=True) as store:
        store.add_drafts({"r": Draft(id="d", question=FIRST, strategy="story", faults=issues)})
        seen = {"draft": "d", "asked": hash_prompt(FIRST), "key": "A", "reply": ""}
        store.add_checks(
            CrosscheckResult(
                model=f"m{n}", answer=a, status="correct" if a == "A" else "wrong", **seen
            )
            for n, a in enumerate(answers)
        )
        return store.read_standing("d")


def test_conflicting_decisions_create_dispute():
    create_workspace()
    assert add_decision("d").state == "accepted"
    assert add_decision("d", "reject", "second").state == "disputed"
    assert add_decision("d", "edit", question=SECOND).state == "disputed"
    assert add_decision("d", "accept", "second").accepted_by == ["first", "second"]


def test_acceptance_applies_only_to_seen_hash():
    seen = create_workspace().wording
    add_decision("d")
    edited = add_decision("d", "edit", "second", question=SECOND)
    assert (edited.question, edited.accepted_by, edited.draft.question) == (
        SECOND,
        ["second"],
        FIRST,
    )
    with open_workspace() as store, pytest.raises(StaleDecisionError):
        store.add_decision(Decision(draft="d", action="accept", who="third", seen=seen))


def test_majority_resolves_dispute_only_with_latest_decision():
    create_workspace()
    votes = [("a", "accept"), ("b", "accept"), ("c", "reject"), ("a", "accept")]
    votes += [("d", "reject"), ("e", "reject")]
    states = [add_decision("d", action, who).state for who, action in votes]
    assert states == ["accepted", "accepted", "disputed", "accepted", "disputed", "rejected"]


def test_model_agreement_leaves_draft_pending():
    assert create_workspace("A", "A", "A").state == "pending"


def test_new_workspace_is_private(tmp_path):
    create_workspace()
    assert (tmp_path / "workspace").stat().st_mode & 0o077 == 0


def test_reviewer_can_override_validation():
    assert create_workspace(issues=(ValidationIssue("lopsided", ""),)).state == "invalid"
    assert add_decision("d").state == "accepted"


def test_check_is_rescored_on_new_key_and_dropped_on_new_text():
    assert create_workspace("B", "B").doubt == "suspect_key"
    rekeyed = add_decision("d", "edit", question=replace(FIRST, answer="B"))
    assert (rekeyed.doubt, [check.status for check in rekeyed.checks]) == (None, ["correct"] * 2)
    assert add_decision("d", "edit", question=SECOND).checks == []


def test_concurrent_decisions_are_stored_and_immutable():
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: (create_workspace(), add_decision("d", who=str(n))), range(40)))
    assert len(read_standings()[0].accepted_by) == 40
    with closing(sqlite3.connect("workspace/workspace.sqlite")) as db:
        for statement in ("DELETE FROM decisions", "UPDATE decisions SET body = ''"):
            with pytest.raises(sqlite3.IntegrityError):
                db.execute(statement)


def test_missing_workspace_is_not_created(tmp_path):
    with pytest.raises(InputError, match="not a workspace"):
        read_standings("typo")
    assert not (tmp_path / "typo").exists()


def test_database_is_private_until_owner_shares_it(tmp_path):
    (directory := tmp_path / "workspace").mkdir(0o755)
    for mode in (0o600, 0o660):
        create_workspace()
        with open_workspace() as store:
            store.read_standings()
            assert [path.stat().st_mode & 0o777 for path in directory.glob("*.sqlite*")] == [
                mode
            ] * 3
        (directory / "workspace.sqlite").chmod(0o660)
