import random

from msgspec.structs import replace

import cseval
from cseval.authoring.draft_index import DraftQuery
from cseval.authoring.records import Note
from cseval.authoring.release import release
from cseval.authoring.text_search import find_candidate_indexes, normalize_text
from cseval.authoring.workspace import open_workspace
from cseval.quality.near_duplicates import hash_bigrams, reaches_threshold
from tests.support.review_workspace import (
    build_index,
    create_check,
    create_draft,
    create_question,
    populate_workspace,
    read_standing,
    submit_decision,
)


def search_ids(reviewer="one", **fields):
    return [row.id for row in build_index(reviewer).search_drafts(DraftQuery(**fields)).rows]


def add_note(name, reviewer, text, previous_text=""):
    with open_workspace() as workspace:
        return workspace.add_note(Note(draft=name, who=reviewer, text=text), previous_text).text


def test_search_matches_substrings_in_any_case_and_width():
    populate_workspace(
        create_draft("x", question="Is port 22 open, or 100% closed?", parent="题-7"),
        create_draft("y", {"parent": create_question("22")}, explanation="An open port."),
        create_draft("z", language="zh", question="ＴＬＳ会话密钥如何协商？", source="手册.md"),
    )
    for query, expected in {
        "22": "yx",
        "题-7": "x",
        "PORT open": "xy",
        '"open port"': "y",
        "“open port”": "y",
        "%": "x",
        ".*": "",
        "密钥": "z",
        "tls会话\u3000手册": "z",
        "钥密": "",
        "ｔｆｔｐ": "xyz",
    }.items():
        assert search_ids(q=query) == list(expected), query
    assert search_ids(q="tftp", language="zh") == ["z"]


def test_search_does_not_reveal_hidden_decisions_or_notes():
    populate_workspace(create_draft("a"), create_draft("b"))
    submit_decision("a", "two", "reject", note="ambiguous")
    add_note("b", "two", "ambiguous")
    for fields in ({"q": "ambiguous"}, {"flag": "noted"}):
        assert (search_ids(**fields), search_ids("two", **fields)) == ([], ["a", "b"])
    assert (search_ids(state="rejected"), search_ids(state="hidden")) == ([], ["a"])
    submit_decision("a", "one", "accept")
    assert search_ids(q="ambiguous") == search_ids("two", flag="my_turn") == ["a"]


def test_notes_from_two_clients_are_merged():
    populate_workspace(create_draft("a"))
    add_note("a", "one", "first")
    assert add_note("a", "one", "second") == "first\nsecond"
    assert add_note("a", "one", "third", "first\nsecond") == "third"
    submit_decision("a", "one", "accept", note="other")
    assert read_standing("a").get_note("one") == "third"


def test_queue_keeps_index_of_decided_draft():
    populate_workspace(*map(create_draft, "abc"))
    submit_decision("b", "one", "accept")
    index = build_index("one")
    assert index.list_queues(DraftQuery(queue="todo"))["todo"] == ["a", "c"]
    assert index.list_queues(DraftQuery(queue="todo", draft="b"))["todo"] == ["a", "b", "c"]


def test_incremental_refresh_equals_rebuild():
    rng, drafts = random.Random(0), [create_draft("d0")]
    populate_workspace(*drafts)
    index = build_index("one")
    for step in range(1, 41):
        draft, reviewer = rng.choice(drafts), rng.choice(["one", "two"])
        match step % 5:
            case 0:
                drafts.append(create_draft(f"d{step}", {"replaces": (draft.id,) * (step == 10)}))
                populate_workspace(drafts[-1])
            case 1:
                populate_workspace(checks=[create_check(draft, reviewer, "A")])
            case 2:
                add_note(draft.id, reviewer, f"note {step}")
            case _:
                submit_decision(draft.id, reviewer, "edit", answer=rng.choice("ABC"))
        if step in (21, 36):
            release(reviewers=0, only_new=True)
        with open_workspace() as workspace:
            index.refresh_entries(workspace)
        rebuilt = build_index("one")
        assert index.search_drafts(DraftQuery()) == rebuilt.search_drafts(DraftQuery())
        assert index.list_queues(DraftQuery()) == rebuilt.list_queues(DraftQuery())
    assert len(search_ids(state="retired")) > 1


def test_similar_ids_follow_an_edit():
    stem = "Which of these protocols keeps a remote login secret from the network?"
    question = create_question("new", question=stem.replace("network", "wire"))
    populate_workspace(create_draft("a"), create_draft("b", question=stem))
    index = build_index("one")
    assert index.find_similar_ids(question) == {"b"}
    submit_decision("a", "one", "edit", question=stem, overrule=True)
    submit_decision("b", "one", "edit", question="Which one was designed for file transfers?")
    with open_workspace() as workspace:
        index.refresh_entries(workspace)
    assert index.find_similar_ids(question) == {"a"}


def test_candidates_include_every_near_duplicate_and_few_others():
    rng = random.Random(0)
    questions = rng.sample(cseval.load_questions("foundation"), 150)
    questions.append(create_question("x", question="Ｗhat de\u0301code ﬁles, STRAẞE 암호?"))
    texts = [normalize_text("\n".join((q.question, *q.options))) for q in questions]
    hashes = [hash_bigrams(q.question, q.options) for q in questions]
    duplicate_count = candidate_count = 0
    for question in questions:
        stem = "".join(rng.choices((c, "q"), (9, 1))[0] for c in question.question)
        for edited in (question, replace(question, question=stem)):
            bigrams = hash_bigrams(edited.question, edited.options)
            expected = {i for i, other in enumerate(hashes) if reaches_threshold(bigrams, other)}
            candidates = set(find_candidate_indexes(edited, texts))
            assert expected <= candidates
            duplicate_count += len(expected)
            candidate_count += len(candidates)
    assert len(questions) < duplicate_count <= candidate_count < 2 * duplicate_count
