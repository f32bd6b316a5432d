import re
from pathlib import Path

import pytest
from msgspec.structs import replace

import cseval
from cseval.leaderboard.client import BoardClient
from cseval.web.leaderboard.static_export import export_board
from tests.support import leaderboard
from tests.support.leaderboard import create_exam, create_split_submission, create_submission

host_board = leaderboard.host_board


def publish_as(served, token, rows, name="model", set_name="exam"):
    entry = served.send_post(f"/api/sets/{set_name}/entries?name={name}", rows, token).json["id"]
    return served.send_post(f"/api/entries/{entry}/publish", token=token).json


def get_ranked_entries(served, set_name="exam"):
    return BoardClient(served.url).read_leaderboard(set_name).places


def test_private_entry_discloses_nothing_about_holdout(host_board):
    served = host_board(holdout=True)
    hosted, views = served.board.sets.get_questions("exam"), []
    for holdout_count in (0, 80):
        entry = served.upload_rows(create_split_submission(hosted, holdout_count, 25)).json
        assert (entry["holdout"], entry["scores"]["keyed"]) == (None, 40)
        assert (entry["scores"]["correct"], len(entry["scores"]["subcategories"])) == (25, 3)
        page = served.get_signed_in_page(f"/entry?id={entry['id']}").replace(entry["id"], "")
        views.append((entry["scores"], re.sub(r"\(upload \d\)|\d\d:\d\d UTC", "", page)))
    assert views[0] == views[1]
    # Retiring can be undone, so it discloses nothing either.
    served.board.sets.retire("exam")
    assert not any(entry.holdout for entry in BoardClient(served.url).account().entries)


def test_rank_follows_holdout_and_slices_follow_feedback(host_board):
    served = host_board(holdout=True)
    hosted = served.board.sets.get_questions("exam")
    served.publish_rows(create_split_submission(hosted, 20, 40), "prober")
    token = served.board.submitters.issue("Lab B")
    publish_as(served, token, create_split_submission(hosted, 40, 10), "honest")
    assert [(p.entry.name, p.score.accuracy) for p in get_ranked_entries(served)] == [
        ("honest", 50),
        ("prober", 25),
    ]
    by_slice = served.send_get("/api/sets/exam/leaderboard?sort=category:ai").json
    assert (by_slice["split"], by_slice["places"][0]["entry"]["name"]) == ("feedback", "prober")
    assert "repeated uploads can raise" in served.send_get("/?sort=category:ai").text
    assert "<b>50.00</b>" in Path(export_board(served.board, "site")).read_text()


def test_later_publication_is_capped_even_after_withdrawal(host_board):
    served = host_board(holdout=True)
    hosted = served.board.sets.get_questions("exam")

    def get_counts():
        return [(ranked.rank, ranked.score.correct) for ranked in get_ranked_entries(served)]

    first = served.publish_rows(create_split_submission(hosted, 40, 0))
    served.upload_rows(create_split_submission(hosted, 80, 0))
    served.publish_rows(create_split_submission(hosted, 30, 0))
    assert get_counts() == [(1, 40), (2, 30)]
    served.publish_rows(create_split_submission(hosted, 45, 0))
    assert get_counts() == [(1, 40), (1, 40), (3, 30)]
    assert "capped from 56.25" in served.send_get("/").text
    served.send_post(f"/api/entries/{first}/withdraw")
    assert get_counts() == [(1, hosted.holdout.subtract_margin(45, 2)), (2, 30)]
    assert served.send_post(f"/api/entries/{first}/publish").json["publication"] == 1
    served.publish_rows(create_split_submission(hosted, 75, 0))
    assert get_counts() == [(1, hosted.holdout.subtract_margin(75, 3)), (2, 45), (3, 40), (4, 30)]


def test_publications_are_counted_across_versions_of_a_set(host_board):
    served = host_board(holdout=True)
    served.publish_rows(create_submission(60))
    served.board.sets.add([replace(q, explanation="Edited.") for q in create_exam()], name="edited")
    served.board.sets.add([replace(q, question=f"{q.id}?") for q in create_exam()], name="fresh")
    entries = [publish_as(served, None, create_submission(60), "m", n) for n in ("edited", "fresh")]
    assert [entry["publication"] for entry in entries] == [2, 1]


@pytest.mark.parametrize("holdout", [True, False])
def test_paired_test_detects_lead_despite_overlapping_intervals(host_board, holdout):
    questions = create_exam(100)
    served = host_board(questions, holdout=holdout)
    # 86 against 74, with 13 questions gained and one lost.
    second = [*create_submission(73, questions[:-1]), *create_submission(1, questions[-1:])]
    submissions = [create_submission(86, questions), second, create_submission(70, questions)]
    for number, rows in enumerate(submissions):
        publish_as(served, served.board.submitters.issue(f"Lab {number}"), rows)
    if not holdout:
        assert not any(ranked.lead for ranked in get_ranked_entries(served))
        served.board.sets.retire("exam")
    leader, follower, last = get_ranked_entries(served)
    assert leader.score.interval[0] < follower.score.interval[1]
    assert leader.lead.significant and leader.lead.over == follower.entry.id
    assert not follower.lead.significant and last.lead is None
    assert re.search(r">significant<.*>may be chance<", served.send_get("/").text, re.S)
    if not holdout:
        assert leader.lead.p_value == pytest.approx(2 * (1 + 14) / 2**14)


def test_probed_feedback_cannot_make_a_lead_significant(host_board):
    served = host_board(holdout=True)
    hosted = served.board.sets.get_questions("exam")
    publish_as(served, served.board.submitters.issue("B"), create_split_submission(hosted, 20, 5))
    served.upload_rows(create_split_submission(hosted, 0, 0))
    served.publish_rows(create_split_submission(hosted, 22, 40))
    assert not get_ranked_entries(served)[0].lead.significant


def test_only_entry_withdrawn_after_retirement_can_be_restored(host_board):
    served = host_board(holdout=True)
    early, late = (served.publish_rows(create_submission(count)) for count in (50, 60))
    client = BoardClient(served.url)
    client.withdraw(early)
    served.board.sets.retire("exam")
    assert [client.withdraw(entry).restorable for entry in (early, late, late)] == [0, 1, 1]
    assert client.publish(late).published
    with pytest.raises(cseval.InputError, match="retired"):
        client.publish(early)


def test_entry_page_has_the_rank_in_each_slice(host_board):
    served = host_board(holdout=False)
    entry_ids = [served.publish_rows(create_submission(count)) for count in (60, 61, 62)]
    standings = served.board.get_standings("exam")
    for entry_id in entry_ids:
        page = served.send_get(f"/entry?id={entry_id}").text
        assert re.findall(r'>(\d+)</td><td class="wide-only">', page) == [
            str(standings.rank_entries(sort)[entry_id].rank) for sort, _ in standings.set.outline
        ]
