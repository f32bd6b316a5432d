"""From documents to a released set, against a server that misbehaves as models do."""

import asyncio
import hashlib
import itertools
import json
import random
import re
import signal
import subprocess
import threading
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

import cseval
from cseval.authoring.author import author
from cseval.authoring.crosscheck import crosscheck
from cseval.authoring.draft_requests import TYPES
from cseval.authoring.prompts import copy_templates
from cseval.authoring.refresh import STRATEGIES, refresh
from cseval.authoring.release import release
from cseval.cli import cseval as root_command
from cseval.core.progress import Observer
from cseval.core.question import EnvironmentSpec
from cseval.core.taxonomy import CATEGORIES
from cseval.errors import InputError
from cseval.web.leaderboard.serve import serve as serve_board
from tests.support.commands import build_command, create_model_spec, write_quiz, write_rows
from tests.support.mock_author import (
    CORRECT_MARKER,
    accept_all,
    add_decision,
    generate_draft_fields,
    generate_phrase,
    read_standings,
    solve_draft,
    write_draft,
)
from tests.support.mock_server import create_completion, create_error_response
from tests.support.review_workspace import get_queues


def invoke_cli(*arguments, env=None):
    return CliRunner().invoke(root_command, [*map(str, arguments)], env=env, catch_exceptions=False)


def write_documents(count=2):
    rng, directory = random.Random(0), Path("notes")
    directory.mkdir(exist_ok=True)
    for number in range(count):
        text = f"Restart the service once the {generate_phrase(rng, 12)} is done. " * 4
        (directory / f"{number}.md").write_text(f"# Runbook {number}\n\n{text}\n")
    return ["notes"]


REPLY_STYLES = {
    "plain": json.dumps,
    "fenced": lambda d: f"```json\n{json.dumps(d, indent=2)}\n```",
    "single quotes": repr,
    "prose": lambda d: f"Sure! Here is {{one}}:\n{json.dumps(d)}\nI hope {{that}} helps.",
    "thinking": lambda d: f'<think>{{"question": "first try"}}</think>{json.dumps(d)}',
    "bad_key": lambda d: json.dumps(d | {"answer": "E" if "options" in d else None}),
    "refused": lambda d: "I'm sorry, but I can't help with that request.",
    "cut_off": lambda d: create_completion(json.dumps(d), "length"),
    "unsupported": lambda d: json.dumps(d | {"quote": "words that no runbook ever had"}),
    "malformed": lambda d: "1. What is a firewall?",
}


def test_cli_authoring_end_to_end(serve):
    styles = itertools.cycle(REPLY_STYLES.values())
    writer, solver = (
        serve(lambda call: next(styles)(generate_draft_fields(call.prompt))),
        serve(solve_draft),
    )
    arguments = ["author", "openai:w", *write_documents(6), "--base-url", writer.url, "--json"]
    arguments += ["--language", "en", "--language", "zh"]
    result = json.loads(invoke_cli(*arguments).stdout)
    assert (result["new"], result["drafts"]["passed"], result["failed"]) == (60, 30, 0)
    assert result["drafts"]["rejections"] == dict.fromkeys(list(REPLY_STYLES)[5:], 6)
    assert json.loads(invoke_cli(*arguments).stdout) == result | {"new": 0}
    assert len(writer.calls) == 60
    assert "refused: I'm sorry" in invoke_cli("workspace", "drafts", "--gate", "refused").stdout
    assert re.search(r"All +60 +50% +30 +30 ", invoke_cli("workspace", "status").stdout)

    checked = invoke_cli("crosscheck", "openai:s", "--base-url", solver.url)
    assert "0 of 30 questions are queued" in checked.stdout
    assert not any("secret" in prompt for prompt in solver.prompts)
    unreviewed = invoke_cli("release")
    assert unreviewed.exit_code == 2 and "30 waiting for review" in unreviewed.stderr
    accept_all()
    assert "Release 1: 30 questions, 30 of them accepted" in invoke_cli("release").stdout

    public, private = (f"workspace/releases/1/workspace-1-{n}.jsonl" for n in ("public", "private"))
    judge = create_model_spec(serve('{"reason": "It is.", "score": 1}'))
    assert cseval.run(create_model_spec(solver), private, judge=judge).summary.accuracy == 100
    blind = cseval.run(create_model_spec(solver), public, out="blind")
    assert blind.summary.statuses == {"unkeyed": 30}
    assert cseval.score("blind/submission.json", private, judge=judge).summary.accuracy == 100
    with serve_board(private, board="board", port=0, judge=judge) as site:
        token = invoke_cli("board", "token", "Lab", "--board", "board").stdout.strip()
        entry = invoke_cli("submit", "blind", site.url, env={"CSEVAL_TOKEN": token})
    assert re.search(r"Overall .* 100\.0", entry.stdout), entry.stderr


def test_drafts_record_provenance_for_every_type_and_language(serve):
    author(
        create_model_spec(serve(write_draft)),
        write_documents(1),
        languages=["zh", "en"],
        categories=["ai"],
    )
    drafts = [item.draft for item in read_standings()]
    result = {(d.question.type, d.question.language) for d in drafts if not d.faults}
    assert result == set(itertools.product(TYPES, ["en", "zh"]))
    for draft in drafts:
        question = draft.question
        assert (question.category, question.subcategory) == ("ai", "security-of-ai")
        assert (question.source, question.author) == ("0.md", "openai:m")
        assert draft.quote in draft.passage.text
        assert (draft.passage.text in question.question) == (question.type == "extraction")


def test_encoding_option_applies_to_documents(serve):
    text = "伺服器的私密金鑰必須每九十天輪替一次，並且離線保存備份。" * 3
    Path("notes").mkdir()
    Path("notes/金鑰.txt").write_bytes(text.encode("big5"))
    server = serve(write_draft)
    process = invoke_cli(
        "author", "openai:m", "notes", "--base-url", server.url, "--encoding", "big5"
    )
    assert process.exit_code == 0, process.stderr
    assert {item.draft.passage.text for item in read_standings()} == {text}


def test_unknown_subcategory_triggers_categorization_request(serve):
    def handle_request(call):
        if "Which area" not in call.prompt:
            return json.dumps(generate_draft_fields(call.prompt) | {"subcategory": "Runbooks"})
        return choose(re.search(r"^([A-Z])\. (Access Control and|Multi-F)", call.prompt, re.M)[1])

    model = create_model_spec(serve(handle_request), retries=0)
    choose = lambda _: create_error_response(500)  # noqa: E731
    assert (author(model, write_documents(1), types=["single"]).failed, read_standings()) == (1, [])
    choose = str
    assert author(model, write_documents(1), types=["single"]).drafts.passed == 1
    question = read_standings()[0].question
    assert (question.category, question.subcategory) == ("access-control", "mfa")
    choose = lambda _: "Hard to say."  # noqa: E731
    assert author(model, write_documents(1), types=["multiple"]).drafts.rejections == {
        "unplaced": 1
    }


def test_answers_are_balanced_and_explanations_remapped(serve):
    author(create_model_spec(serve(write_draft)), write_documents(20), types=["single"])
    questions = [item.question for item in read_standings()]
    assert Counter(question.answer for question in questions) == dict.fromkeys("ABCD", 5)
    for question in questions:
        assert question.options["ABCD".index(question.answer)].startswith(CORRECT_MARKER)
        assert question.explanation.startswith(f"Option {question.answer} is right")


def test_only_new_and_failed_requests_are_sent_again(serve):
    server = serve(
        lambda call: create_error_response(500) if "Runbook 1" in call.prompt else write_draft(call)
    )
    model = create_model_spec(server, retries=0)
    assert author(model, write_documents(3), types=["single"]).failed == 1
    server.script = write_draft
    outcome = author(model, write_documents(4), types=["single"])
    assert (outcome.new, outcome.drafts.drafts, outcome.failed, len(server.calls)) == (2, 4, 0, 5)


def test_killed_refresh_resumes_then_starts_new_round(serve):
    is_stalled = threading.Event()

    async def stall_after_five(call):
        if len(server.calls) <= 5:
            return write_draft(call)
        is_stalled.set()
        await asyncio.Event().wait()

    rng = random.Random(0)
    rows = [
        {"question": generate_phrase(rng, 8), "category": slug, "family": slug + n}
        | {"options": ["one", "two", "three", "four"], "answer": "B"}
        for slug in CATEGORIES
        for n in "123456"
    ]
    server, data = serve(stall_after_five), write_rows(rows)
    arguments = ["refresh", "openai:m", "--base-url", server.url, "--concurrency", 1, "--limit", 22]
    with subprocess.Popen(build_command(*arguments, "--data", data)) as process:
        assert is_stalled.wait(60)
        with pytest.raises(InputError, match="Another command is asking"):
            refresh(create_model_spec(server), data, limit=1)
        process.send_signal(signal.SIGKILL)
    server.script = write_draft
    assert refresh(create_model_spec(server), data, limit=22).drafts.passed == 22
    assert sum(count - 1 for count in Counter(server.prompts).values()) == 1  # the one in flight
    first = read_standings()
    assert Counter(item.question.category for item in first) == dict.fromkeys(CATEGORIES, 2)
    assert {item.draft.strategy for item in first} == set(STRATEGIES)
    for draft in (item.draft for item in first):
        question, parent = draft.question, draft.parent
        if draft.strategy == "recombine":
            assert (question.origin, question.family, len(draft.points)) == ("written", draft.id, 2)
        else:
            assert (question.origin, question.family) == ("rewritten", parent.family)
            assert (question.parent, question.strategy) == (parent.id, draft.strategy)
    assert refresh(create_model_spec(server), data, limit=22).new == 22
    parents = [item.draft.parent.id for item in read_standings() if item.draft.parent]
    assert len(set(parents)) == len(parents)


def test_persistent_failure_does_not_block_later_rounds(serve):
    model = create_model_spec(
        serve(
            lambda call: create_error_response(500) if "q0?" in call.prompt else write_draft(call)
        ),
        retries=0,
    )
    rounds = [refresh(model, write_quiz(3), strategies=["story"]) for _ in range(4)]
    assert [(item.new, item.failed) for item in rounds] == [(2, 1), (0, 1), (0, 1), (2, 1)]


def test_invalid_summary_is_rejected(serve):
    outcome = refresh(
        create_model_spec(serve('{"points": ["..."]}')), write_quiz(3), strategies=["recombine"]
    )
    assert (outcome.drafts.rejections, outcome.failed) == ({"malformed": 3}, 0)


def test_drafts_from_exam_record_parent(serve):
    author(
        create_model_spec(serve(write_draft)),
        data=write_quiz(2, subcategory="mfa"),
        languages=["en"],
    )
    result = {(s.state, s.question.parent, s.question.subcategory) for s in read_standings()}
    assert result == {("pending", "q0", "mfa"), ("pending", "q1", "mfa")}


def test_workspace_overrides_templates(serve):
    english, _ = copy_templates()
    english.write_text('[task]\nsingle = "Ask about $$HOME."')
    server = serve(write_draft)
    author(create_model_spec(server), write_documents(1), types=["single"])
    assert "Ask about $HOME." in server.prompts[0]
    assert "$$HOME" in copy_templates()[0].read_text()
    for text, message in [
        ('[task]\nsingel = "x"', "task.singel"),
        ('[author]\npassage = "No source."', r"\$reply, \$source, \$task"),
        ("[task", "TOML"),
    ]:
        english.write_text(text)
        with pytest.raises(InputError, match=message):
            author(create_model_spec(server), write_documents(1))


def test_crosscheck_flags_disagreements(serve):
    answers = {"a": "BCCB", "b": "BCDC"}
    server = serve(lambda c: answers[c.body["model"]][int(re.search(r"q(\d)", c.prompt)[1])])
    models = [create_model_spec(server, f"openai:{name}") for name in answers]
    result = crosscheck(models, write_quiz(4))
    assert [(item.question.parent, item.doubt) for item in result.doubtful] == [
        ("q1", "suspect_key"),
        ("q2", "disagreement"),
        ("q3", "disagreement"),
    ]
    assert result.statuses["openai:b"] == {"correct": 1, "wrong": 3}
    add_decision(result.doubtful[2].draft.id)
    again = crosscheck(models, write_quiz(4))
    assert (len(again.doubtful), len(read_standings()), len(server.calls)) == (2, 4, 8)
    assert release(reviewers=0).left_out == {"doubtful": 2}


def test_crosscheck_skips_author_and_accepts_later_judge(serve):
    writer, solver = serve(write_draft), serve("By magic.")
    author(create_model_spec(writer), write_documents(1), types=["subjective"])
    checker = create_model_spec(solver, "openai:s")
    assert crosscheck([create_model_spec(writer), checker]).statuses == {
        "openai:m": {},
        "openai:s": {"unjudged": 1},
    }
    judge = create_model_spec(serve('{"reason": "No.", "score": 0}'))
    assert len(crosscheck(checker, judge=judge).doubtful) == 1
    assert len(crosscheck(checker).doubtful) == len(solver.calls) == len(writer.calls) == 1


def read_release_rows(result, visibility):
    file = getattr(result.manifest, visibility)
    content = Path(result.folder, file.name).read_bytes()
    assert hashlib.sha256(content).hexdigest() == file.sha256
    return [json.loads(line) for line in content.splitlines()]


def test_public_release_omits_private_fields(serve):
    refresh(create_model_spec(serve(write_draft)), limit=22)
    result = release(reviewers=0)
    public, private = read_release_rows(result, "public"), read_release_rows(result, "private")
    assert result.manifest.reviewed == 0
    assert not {name for row in public for name in row} & {
        *("answer", "explanation", "topic", "source", "family", "parent", "strategy", "origin")
    }
    assert "secret" not in json.dumps(public) + Path(result.folder, "release.json").read_text()
    ids = [row["id"] for row in public]
    assert ids == sorted(ids) == [row["id"] for row in private]
    assert ids != [item.draft.id for item in read_standings()]
    loaded = cseval.load_questions(Path(result.folder, result.manifest.private.name))
    assert {q.id: replace(q, canary=None) for q in loaded} == {
        item.draft.id: item.question for item in read_standings()
    }


def test_releases_list_changes_and_are_immutable(serve):
    refresh(create_model_spec(serve(write_draft)), write_quiz(6), strategies=["story"])
    gone, reworded, rekeyed, tagged, late, _ = [item.question for item in read_standings()]
    accept_all()
    add_decision(late.id, "reject", "second")
    first = release("2027-01")
    assert (first.manifest.questions, first.left_out) == (5, {"disputed": 1})
    assert (
        cseval.load_questions(Path(first.folder, first.manifest.private.name))[0].category is None
    )
    with pytest.raises(InputError, match="Nothing has changed"):
        release()
    with pytest.raises(InputError, match="5 waiting for review"):
        release(reviewers=2)
    add_decision(gone.id, "reject")
    add_decision(late.id, "accept", "second")
    add_decision(reworded.id, "edit", question=replace(reworded, question="Which?"))
    other = "A" if rekeyed.answer != "A" else "B"
    add_decision(rekeyed.id, "edit", question=replace(rekeyed, answer=other))
    add_decision(tagged.id, "edit", question=replace(tagged, difficulty="hard"))
    for name, message in [("2027-01", "never changes"), ("../x", "can't name a version")]:
        with pytest.raises(InputError, match=message):
            release(name)
    changes = release().manifest.changes
    assert (changes.since, changes.added, changes.removed) == ("2027-01", [late.id], [gone.id])
    assert (changes.reworded, changes.rekeyed) == ([reworded.id], [rekeyed.id])
    assert changes.relabelled == [tagged.id]
    assert len(read_release_rows(first, "private")) == 5

    refresh(create_model_spec(serve(write_draft)), write_quiz(2), strategies=["subject"])
    accept_all()
    reissue = release(only_new=True).manifest
    assert (reissue.version, reissue.questions, len(reissue.changes.removed)) == ("2", 2, 5)


def test_retired_questions_are_excluded_from_later_releases(serve):
    model = create_model_spec(serve(write_draft))
    refresh(model, write_quiz(3), strategies=["story"])
    accept_all()
    leaked = release()
    refresh(model, Path(leaked.folder, leaked.manifest.private.name), strategies=["subject"])
    accept_all()
    poor, *kept = release(only_new=True).manifest.changes.added
    add_decision(poor, "reject")
    with pytest.raises(InputError, match="To correct release 2, leave out --only-new"):
        release(only_new=True)
    corrected = release()
    assert [row["id"] for row in read_release_rows(corrected, "public")] == kept
    assert corrected.left_out == {"retired": 3, "rejected": 1}
    add_decision(poor)
    assert release().manifest.changes.added == [poor]


def test_near_copies_are_counted_and_paired_with_parents(serve):
    rng = random.Random(0)
    stems = [generate_phrase(rng, 30) for _ in range(3)]
    rows = [f"T-{n},{stem}?,{CORRECT_MARKER} x,faulty y,A" for n, stem in enumerate(stems)]
    Path("old.csv").write_text("\n".join(["ID,Question,A,B,Answer", *rows]))
    one_word_changed, buried = (
        f"Now {stems[0].partition(' ')[2]}",
        f"{generate_phrase(rng, 60)} {stems[1]}",
    )
    rewrites = dict(zip(stems, [one_word_changed, buried, generate_phrase(rng, 30)], strict=True))

    def rewrite_stem(call):
        stem = next(new for old, new in rewrites.items() if old in call.prompt)
        return json.dumps(
            {"question": stem, "options": [f"{CORRECT_MARKER} z", "faulty y"], "answer": "A"}
        )

    outcome = refresh(create_model_spec(serve(rewrite_stem)), "old.csv", strategies=["background"])
    assert outcome.drafts.passed == 3
    assert "Still near copies of their parents: 2" in invoke_cli("release", "--reviewers", 0).stdout
    solver, private = (
        create_model_spec(serve(solve_draft)),
        "workspace/releases/1/workspace-1-private.jsonl",
    )
    diagnosis = cseval.diagnose(cseval.run(solver, "old.csv"), cseval.run(solver, private))
    assert (diagnosis.contamination.gap.pairs, diagnosis.contamination.unchecked) == (3, 0)


def test_same_options_and_answer_count_as_near_copy(serve):
    kept = {"options": ["four", "three", "two", "one"], "answer": "C"}
    server = serve(lambda call: json.dumps(generate_draft_fields(call.prompt) | kept))
    refresh(create_model_spec(server), write_quiz(2), strategies=["story"])
    assert len(release(reviewers=0).near_copies) == 2


def test_next_round_prioritizes_questions_without_valid_draft(serve):
    server = serve(lambda call: "No." if re.search(r"q[37]\?", call.prompt) else write_draft(call))
    refresh(create_model_spec(server), write_quiz(12), strategies=["story"])
    server.script = write_draft
    refresh(create_model_spec(server), "questions.jsonl", strategies=["story"], limit=2)
    assert sorted(item.draft.parent.id for item in read_standings()[-2:]) == ["q3", "q7"]


def test_drafts_accept_custom_categories(serve):
    def handle_request(call):
        if "Which area" in call.prompt:
            return re.search(r"^([A-Z])\. Basics", call.prompt, re.M)[1]
        return json.dumps(generate_draft_fields(call.prompt) | {"subcategory": named})

    def get_categories(*sources, **settings):
        before = len(read_standings()) if sources else 0
        author(model, *sources, types=["single"], **settings)
        return {
            (s.state, s.question.category, s.question.subcategory)
            for s in read_standings()[before:]
        }

    model, named = create_model_spec(serve(handle_request)), "IAM"
    assert get_categories(data=write_quiz(1, category="IAM", subcategory="SSO")) == {
        ("pending", "IAM", "SSO")
    }
    assert get_categories(write_documents(1), categories=["IAM"]) == {("pending", "IAM", None)}
    refresh(create_model_spec(serve("No.")), write_quiz(1, category="Basics"), strategies=["story"])
    assert get_categories(write_documents(1), categories=["IAM", "Basics"]) == {
        ("pending", "IAM", None)
    }
    named = "Runbooks"
    assert get_categories(write_documents(1), categories=["ai", "IAM", "Basics"]) == {
        ("pending", "Basics", None)
    }
    with pytest.raises(InputError, match="Categories: Basics, IAM, access-control"):
        author(model, write_documents(1), categories=["IMA"])
    many = [{"question": "Why?", "answer": "So.", "category": f"c{n}"} for n in range(27)]
    with pytest.raises(InputError, match="at most 26 categories"):
        author(model, data=write_rows(many), categories=[row["category"] for row in many])


def test_non_string_author_columns_are_ignored():
    row = {"question": "Why?", "answer": "So.", "author": ["x", "y"], "parent": {"id": 1}}
    (question,) = cseval.load_questions(write_rows([row]))
    assert question.author is question.parent is None


def get_private_path(result):
    return Path(result.folder, result.manifest.private.name)


def test_import_with_new_answer_replaces_draft(serve):
    model = create_model_spec(serve("A"))
    for key in "ACA":
        crosscheck(model, write_quiz(1, answer=key))
        accept_all()
        assert [row["answer"] for row in read_release_rows(release(), "private")] == [key]
    last = read_standings()[-1].question
    add_decision(last.id, "edit", question=replace(last, answer="D"))
    crosscheck(model, write_quiz(1, answer="A"))
    assert [item.question.answer for item in read_standings()] == ["A", "C", "D"]


def test_conflicting_duplicate_import_is_invalid(serve):
    rows = [{"question": "Is it?", "answer": key} for key in (True, False, True)]
    for _ in range(2):
        crosscheck(create_model_spec(serve("True")), write_rows(rows))
    assert [item.state for item in read_standings()] == ["pending", "invalid"]


def test_released_questions_are_deduplicated_until_retired(serve):
    writer, solver = (
        create_model_spec(serve(write_draft)),
        create_model_spec(serve(solve_draft), "openai:s"),
    )
    author(writer, write_documents(1))
    accept_all()
    leaked = get_private_path(release())
    assert crosscheck(solver, leaked).questions == len(read_standings()) == 5
    refresh(writer, write_quiz(2), strategies=["story"])
    accept_all()
    fresh = release(only_new=True).manifest.changes.added
    assert crosscheck(solver).questions == 2
    assert sorted(get_queues("second")["second"]) == fresh
    for _ in range(2):
        assert crosscheck(solver, leaked).questions == 5
    accept_all()
    assert release().manifest.questions == 7


def test_repeated_rounds_alternate_strategies(serve):
    model = create_model_spec(serve(write_draft))
    for _ in range(6):
        refresh(model, write_quiz(4), strategies=["story", "recombine"])
    assert Counter(item.draft.strategy for item in read_standings()) == {
        "story": 12,
        "recombine": 12,
    }


def test_option_labels_are_stripped(serve):
    def write_labeled_options(call):
        fields = generate_draft_fields(call.prompt)
        return json.dumps(fields | {"options": [*map(" - ".join, fields["options"].items())]})

    refresh(create_model_spec(serve(write_labeled_options)), write_quiz(1), strategies=["story"])
    assert {option.split()[0] for option in read_standings()[0].question.options} == {
        CORRECT_MARKER,
        "faulty",
    }
    for options in (("A-record", "B-tree"), ("A - B", "B - A")):
        rows = write_rows([{"question": "Which?", "options": options, "answer": "A"}])
        assert cseval.load_questions(rows)[0].options == options


def test_custom_category_may_match_subcategory_name(serve):
    model = create_model_spec(serve(write_draft))
    refresh(model, write_quiz(1, category="authentication"), strategies=["story"])
    author(model, write_documents(1), categories=["authentication"], types=["single"])
    get_categories = [
        (item.question.category, item.question.subcategory) for item in read_standings()
    ]
    assert get_categories == [("authentication", None)] * 2


def test_draft_inherits_builtin_category(serve):
    author(create_model_spec(serve(write_draft)), data=write_quiz(1, category="access-control"))
    (result,) = read_standings()
    assert result.question.category == "access-control" and result.question.subcategory


def test_agent_episodes_are_rejected_before_any_request(serve):
    server = serve(write_draft)
    episode = replace(cseval.load_questions(write_quiz(1))[0], id="e", type="agent", answer=None)
    episode = replace(episode, options=(), environment=EnvironmentSpec("soc", 1, 0, 1))
    data = [*cseval.load_questions(write_quiz(1)), episode]
    for function in (author, refresh, crosscheck):
        with pytest.raises(InputError, match="'e' has an `environment`"):
            function(create_model_spec(server), data=data)
    with cseval.Board(create=True) as board, pytest.raises(InputError, match="cannot host agent"):
        board.sets.add(data)
    assert not server.calls and not Path("workspace").exists()


def test_keys_from_private_file_stay_private_until_workspace_is_shared(serve):
    notices, source, model = [], Path(write_quiz(2)), create_model_spec(serve("B"))
    observer = cseval.Observer()
    observer.notice = notices.append
    source.chmod(0o400)
    crosscheck(model, source, observer=observer)
    database = Path("workspace/workspace.sqlite")
    for path in (database, get_private_path(release(reviewers=0))):
        assert path.stat().st_mode & 0o077 == 0
    assert not notices
    database.chmod(0o660)
    crosscheck(model, source, observer=observer)
    assert "is shared with users who cannot read" in notices[0]


def test_interrupt_before_the_first_reply_says_how_to_resume(serve):
    class InterruptingObserver(Observer):
        def stage(self, tally):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="The same command resumes"):
        author(create_model_spec(serve()), write_documents(1), observer=InterruptingObserver())
