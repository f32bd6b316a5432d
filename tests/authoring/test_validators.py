"""Reading a model's draft, and what the gates make of it."""

import json
import random

import pytest
from msgspec.structs import replace

import cseval
from cseval.authoring.draft_requests import CATEGORY_PATHS, REWRITES, DraftRequest, parse_draft
from cseval.authoring.sources import Passage
from cseval.authoring.validators import DraftValidator, check_question
from cseval.core.option_permutation import remap_option_letters
from cseval.core.question import Question
from cseval.core.reply import Reply
from cseval.quality.near_duplicates import find_near_duplicates
from tests.support.commands import write_rows
from tests.support.mock_author import generate_phrase

TEXT = "Backups are kept offline for ninety days. The vault listens on port 8200."
PASSAGE = Passage("p", "runbook.md", "Backups", TEXT, "en")
VALID_FIELDS = {
    "question": "For how long does the backup policy keep copies offline?",
    "options": {"A": "A week", "B": "Ninety days", "C": "A year", "D": "Six hours"},
    "answer": "B",
    "quote": "backups are kept  offline for ninety days",
    "subcategory": "Disaster Recovery",
}


def parse_reply(reply, **task):
    settings = {"strategy": "passage", "type": "single", "language": "en", "passage": PASSAGE}
    task = DraftRequest(
        prompt="",
        category_paths=tuple(
            path for path in CATEGORY_PATHS if path.name in ("mfa", "disaster-recovery")
        ),
        **settings | task,
    )
    text = reply if isinstance(reply, str) else json.dumps(VALID_FIELDS | reply)
    return parse_draft(task, Reply(text=text), "m")


def get_failed_rules(reply, earlier=(), **task):
    draft = parse_reply(reply, **task)
    issues = draft.faults or DraftValidator(earlier).validate_draft(draft, draft.question)
    assert draft.question is None or all(issue.reason_zh for issue in issues)
    return [issue.gate for issue in issues]


@pytest.mark.parametrize(
    ("change", "gate"),
    [
        ({}, None),
        ({"answer": "Ninety days"}, None),
        ({"answer": "B. Ninety days", "options": ["A. x", "B. Ninety days", "C. y"]}, None),
        ({"quote": "Backups are kept offline ... port 8200"}, None),
        ({"question": "The answer is A records only when what holds?"}, None),
        ({"answer": "E"}, "bad_key"),
        ({"answer": "A or B"}, "bad_key"),
        ({"answer": "AB"}, "bad_key"),
        ({"answer": "A. Ninety days"}, "bad_key"),
        ({"answer": 1}, "bad_key"),
        ({"answer": ""}, "bad_key"),
        ({"options": None}, "malformed"),
        ({"options": "{}"}, "malformed"),
        ({"options": ["x", ""]}, "malformed"),
        ({"question": {"text": "How long?"}, "options": {"A": {"text": "x"}, "B": "y"}}, None),
        ({"question": {"text": "What does it print?", "code": "x"}}, "malformed"),
        ({"options": ["A week", "Ninety days", "A  week"]}, "repeated_options"),
        ({"options": ["No", "For as long as it takes to notice a slow attack", "Yes"]}, "lopsided"),
        ({"question": "Copies stay offline for ninety days. For how long?"}, "giveaway"),
        ({"question": "How long are copies kept? Answer: B"}, "giveaway"),
        ({"question": "How long? A. A week B. Ninety days C. A year"}, "options_in_stem"),
        ({"question": "BACKUPS"}, "wrong_form"),
        ({"options": ["一周", "九十天", "一年"]}, "language"),
        ({"question": "备份要离线保存多久？"}, "language"),
        ({"question": "According to the passage, how long are copies kept?"}, "needs_source"),
        ({"quote": "Backups are kept offline for thirty days"}, "unsupported"),
        ({"quote": "ninety days"}, "unsupported"),
        ({"quote": None}, "unsupported"),
        ({"subcategory": "backups"}, "unplaced"),
    ],
)
def test_single_choice_validation_rules(change, gate):
    assert get_failed_rules(change) == [gate] * bool(gate)


def test_other_type_validation_rules():
    assert get_failed_rules({}, language="zh") == ["language"]
    assert get_failed_rules({"answer": {"port": 8200}}, type="extraction") == []
    assert get_failed_rules({"answer": {"port": "8201"}}, type="extraction") == ["unsupported"]
    assert get_failed_rules({"answer": "8200"}, type="extraction") == ["bad_key"]
    assert get_failed_rules({"answer": "B"}, type="true_false") == ["bad_key"]
    asked = {"question": "Is 8200 the port?", "answer": {"port": "8200"}}
    assert get_failed_rules(asked, type="extraction") == ["giveaway"]
    for stem, gates in [("What is a vault?", ["wrong_form"]), ("Is a copy kept offline?", [])]:
        assert get_failed_rules({"question": stem, "answer": True}, type="true_false") == gates
    for options, gates in [
        (["Ask the owner to wait", "Send a copy to the vault"], ["language"]),
        (["cp -a /srv /mnt", "Active Directory"], []),
    ]:
        assert (
            get_failed_rules({"question": "该怎么做？", "options": options}, language="zh") == gates
        )
    copied = {"question": "The vault listens on port 8200.", "answer": False}
    assert get_failed_rules(copied, type="true_false") == ["unsupported"]
    assert get_failed_rules({"answer": "keep copies offline"}, type="subjective") == ["giveaway"]


def test_rewrite_may_resemble_family_but_must_differ():
    parent = replace(parse_reply({}).question, id="old", family="kin")
    small = {"question": VALID_FIELDS["question"].replace("backup", "archive")}
    permuted = {"options": ["Six hours", "Ninety days", "A year", "A WEEK"]}
    rewrite = {"strategy": "subject", "passage": None, "parent": parent}
    assert get_failed_rules(small, [parent], **rewrite) == []
    assert get_failed_rules(small, [parent]) == ["duplicate"]
    assert get_failed_rules(permuted, [parent], **rewrite) == ["unchanged"]
    assert get_failed_rules(small, [parent], **rewrite | {"strategy": "options"}) == ["unchanged"]
    sibling = parse_reply(small, **rewrite).question
    assert get_failed_rules(small, [parent, sibling], **rewrite) == ["duplicate"]


def test_rewrite_must_not_drop_parent_content():
    log = "09:00 backup started\n09:40 copy moved offline\n09:41 retention set to 90d"
    parent = replace(parse_reply({}).question, question=f"```\n{log}\n```\nHow long is it kept?")
    rewrite = {"strategy": "story", "passage": None, "parent": parent}
    for stem, gates in [
        ("How long is it kept?", ["needs_source", "unchanged"]),
        ("At a bank, how long is it kept?", ["needs_source"]),
        ("A bank moves a copy offline with its retention set to 90d. How long is it kept?", []),
    ]:
        assert get_failed_rules({"question": stem}, **rewrite) == gates
    prose = "The nightly job of a bank wrote these lines to its own log.\n{}\nHow long is it kept?"
    rewrite["parent"] = replace(parent, question=prose.format(f"```\n{log}\n```"))
    assert "needs_source" in get_failed_rules({"question": prose.format("")}, **rewrite)


@pytest.mark.parametrize("strategy", REWRITES)
def test_only_additive_strategies_may_keep_stem(strategy):
    parent = replace(parse_reply({}).question, id="old", family=None)
    options = VALID_FIELDS["options"] | {"A": "A month"}
    longer = {"question": f"Mara audits a bank. {VALID_FIELDS['question']}", "options": options}
    gates = get_failed_rules(longer, [parent], strategy=strategy, passage=None, parent=parent)
    assert gates == ([] if strategy in ("options", "background", "distraction") else ["unchanged"])


JSON_PREFIX = '{"question": "Which?", "options": ["x", "y", "z"], '


@pytest.mark.parametrize(
    "ending",
    [
        '"answer": "A", "C"}',
        '"answer": A, C, "topic": "x"}',
        '"answer": "A", "C" "topic": "x"}',
        '"answer": ["A"], "C"], "topic": "x"}',
        '"answer": "A", "answer": "B"}',
        '"answer": "A" // or perhaps B\n}',
        '"answer": }',
        '"answer": "A',
        '"answer": "A"',
        '"answer": "A"} No, rather: {"question": "Which one?", "answer": "B"',
        '"answer": ' + "[" * 5000 + "}",
    ],
    ids=lambda ending: ending[:30],
)
def test_json_repair_never_invents_answer(ending):
    assert parse_reply(JSON_PREFIX + ending).question is None


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r'"What does \d+ match?"', r"What does \d+ match?"),
        ('"Is "eval" safe?"', 'Is "eval" safe?'),
        ('"Line one\nif (x) {y}"', "Line one\nif (x) {y}"),
        (r'"Is {\"question\": 1} valid \u4e2d?"', 'Is {"question": 1} valid 中?'),
        ('"What does <think> start?"', "What does <think> start?"),
    ],
)
def test_json_punctuation_errors_are_repaired(written, meant):
    question = parse_reply(
        f'{{"Question": {written}, options: ["x", "y",], "answer": "B",}}'
    ).question
    assert (question.question, question.answer) == (meant, "B")


def test_fuzzed_reply_never_changes_answer():
    rng, valid_json, parsed_count = random.Random(0), json.dumps(VALID_FIELDS), 0
    for _ in range(1500):
        text = valid_json
        for _ in range(rng.randint(1, 3)):
            index = rng.choice([n for n, char in enumerate(text) if not char.isalnum()])
            text = (
                text[:index] + rng.choice(["", *"{}[]\"',:\\\n"]) + text[index + rng.randrange(2) :]
            )
        if question := parse_reply(text).question:
            parsed_count += 1
            assert "Ninety" in question.options[question.letters.index(question.answer)], text
        assert parse_reply(valid_json[: rng.randrange(len(valid_json))]).question is None
    assert parsed_count > 300


@pytest.mark.parametrize(
    ("explanation", "expected"),
    [
        ("A token expires. Option A is right.", "A token expires. Option B is right."),
        ("Options A, C and D leak it.", "Options B, D and A leak it."),
        ("The answer is D.", "The answer is A."),
        ("选项A正确，C项错误。", "选项B正确，D项错误。"),
        ("C2 traffic, C++ and A/B tests.", "C2 traffic, C++ and A/B tests."),
        ("B leaks the key.", None),
        ("A会泄露密钥。", None),
        ("答案是AC。", None),
        ("The second option is safe.", None),
    ],
)
def test_explanation_is_remapped_or_dropped(explanation, expected):
    assert remap_option_letters(explanation, [3, 0, 1, 2]) == expected


def test_audit_matches_validation_and_bank_is_valid():
    row = VALID_FIELDS | {"question": "Copies stay for ninety days. For how long?"}
    assert list(cseval.audit(write_rows([row])).flagged) == ["giveaway"]
    assert not any(map(check_question, cseval.load_questions("full")))


def test_translation_is_not_duplicate():
    english = parse_reply({"answer": {"port": "8200"}, "question": "Port?"}, type="extraction")
    chinese = {"answer": {"端口": "8200"}, "question": "端口？"}
    assert get_failed_rules(chinese, [english.question], type="extraction", language="zh") == []
    pair = [english.question, parse_reply(chinese, type="extraction", language="zh").question]
    assert find_near_duplicates(pair) == [[]]
    assert find_near_duplicates(pair[:1], pair[1:])[1]


def test_near_duplicates_are_found_despite_shared_template():
    rng = random.Random(0)
    template = generate_phrase(rng, 30)
    texts = [f"{template} {generate_phrase(rng, 25)}" for _ in range(600)]
    texts += [f"{text} {generate_phrase(rng, 20)}" for text in texts[::6]]
    questions = [
        Question(id=str(n), type="subjective", language="en", question=text)
        for n, text in enumerate(texts)
    ]
    pairs = [
        (int(duplicate.id), int(duplicate.twin)) for duplicate in find_near_duplicates(questions)[0]
    ]
    assert pairs == [(600 + n, 6 * n) for n in range(100)]
