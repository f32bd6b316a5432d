import json
import re
from pathlib import Path

import pytest
from aiohttp import web
from msgspec.structs import replace
from playwright.sync_api import expect

import cseval
from cseval.leaderboard.submission_scoring import MAX_UPLOAD_BYTES
from cseval.web.leaderboard.static_export import export_board
from tests.support import leaderboard
from tests.support.commands import create_model_spec
from tests.support.leaderboard import HostedBoard, create_exam, create_submission
from tests.support.question_files import write_workbook

host_board = leaderboard.host_board

HOSTILE = "<img src=x onerror=alert(1)>\"'</script>"
WORDS = {
    "en": (
        "Questions",
        "Download",
        "Upload answers",
        "Private",
        "Publish",
        "Rank 2 of 2",
        "Withdraw",
        "row 1: no 'answer'",
    ),
    "zh": (
        "题目",
        "下载",
        "提交答案",
        "未公开",
        "公开",
        "第 2 名，共 2 个条目",
        "撤回",
        "第 1 条记录：缺少 'answer'",
    ),
}


@pytest.mark.parametrize("lang", WORDS)
def test_browser_submission_end_to_end(host_board, page, lang):
    questions, download, upload, private, publish, rank, withdraw, cause = WORDS[lang]
    served = host_board()
    served.publish_rows(create_submission(120), "first")
    page.goto(f"{served.url}/?lang={lang}")
    page.get_by_role("link", name=questions).click()
    with page.expect_download() as saving:
        page.get_by_role("link", name=download).click()
    ids = [json.loads(line)["id"] for line in saving.value.path().read_text().splitlines()]
    Path("bad.json").write_text('[{"question_id": 1}]')
    Path("good.json").write_text(json.dumps([{"question_id": i, "answer": "B"} for i in ids]))

    page.get_by_role("link", name=upload).click()
    page.fill("[name=name]", HOSTILE)
    page.fill("[name=notes]", HOSTILE)
    for file in ("bad.json", "good.json"):
        page.fill("form.once [name=token]", served.token)
        page.set_input_files("[name=file]", file)
        page.click("form.once button")
        if file == "bad.json":
            expect(page.get_by_role("alert")).to_contain_text(cause)
    expect(page.locator("h1")).to_have_text(f"{HOSTILE} {private}")
    expect(page.locator(".big")).to_have_text(
        f"{sum(q.answer == 'B' for q in create_exam()) / 1.2:.2f}"
    )
    expect(page.locator(".notes")).to_have_text(HOSTILE)
    address = page.url
    assert served.token not in page.content() + address + page.evaluate("document.cookie")
    assert served.send_get(address.removeprefix(served.url)).status == 404

    page.get_by_role("button", name=publish).click()
    page.get_by_role("link", name=rank).click()
    expect(page.locator(".board tbody .who a")).to_have_text(["first", HOSTILE])
    page.goto(f"{served.url}/history")
    expect(page.locator("svg:visible circle")).to_have_count(2)
    page.goto(address)
    page.get_by_role("button", name=withdraw).click()
    expect(page.locator("h1")).to_contain_text(private)
    page.goto(f"{served.url}/upload")
    page.click("[action^=sign-out] button")
    expect(page.locator("[action^=sign-in]")).to_be_visible()
    assert page.goto(address).status == 404


def test_navigation_and_history_chart_fit_a_phone(host_board, page, monkeypatch):
    served = host_board()
    for second in (10, 20):
        timestamp = f"2026-01-01T00:00:{second}+00:00"
        monkeypatch.setattr("cseval.leaderboard.entries.get_timestamp", timestamp.__str__)
        served.publish_rows(create_submission(second))
    viewport_size = page.viewport_size
    page.set_viewport_size({"width": 375, "height": 800})
    try:
        page.goto(f"{served.url}/history?lang=en")
        for selector in ("nav .last", "svg:visible"):
            expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
    finally:
        page.set_viewport_size(viewport_size)


def test_form_uses_no_quota_for_partial_or_duplicate_upload(host_board, page):
    served = host_board()
    Path("part.json").write_text(json.dumps(create_submission(60)[:30]))

    def submit_form(*, partial):
        page.goto(f"{served.url}/upload")
        page.fill("[name=name]", "model")
        page.set_input_files("[name=file]", "part.json")
        page.get_by_label("Partial").set_checked(partial)
        page.click("form.once button")

    page.request.post(f"{served.url}/sign-in", form={"token": served.token})
    submit_form(partial=False)
    expect(page.get_by_role("alert")).to_contain_text("leaves out 90 of the 120")
    assert not served.board.entries.all()
    submit_form(partial=True)
    expect(page.locator(".big")).to_have_text("25.00")
    expect(page.locator(".notice")).to_have_count(0)
    submit_form(partial=True)
    expect(page.locator(".notice")).to_contain_text("No upload was spent")
    assert len(served.board.entries.all()) == 1


def test_cross_origin_publish_is_rejected(host_board, page, serve):
    served = host_board()
    entry = served.upload_rows(create_submission(60)).json["id"]
    page.goto(f"{served.url}/upload")
    page.fill("[action^=sign-in] input", served.token)
    page.click("[action^=sign-in] button")
    expect(page.locator(".board a")).to_have_text("model")
    form = f'<form method=post action="{served.url}/entry?id={entry}"><button name=public value=1>'
    page.goto(serve(lambda call: web.Response(text=form, content_type="text/html")).origin)
    with page.expect_response(re.compile("/entry")) as answer:
        page.click("button")
    assert answer.value.status == 403 and not served.get_ranks()


@pytest.mark.parametrize("static", [False, True])
def test_leaderboard_sorts_by_slice_when_served_or_exported(host_board, page, static):
    questions = [
        replace(q, category=f"../{HOSTILE}") if q.category == "ai" else q for q in create_exam()
    ]
    served = host_board(questions)
    served.publish_rows(create_submission(90), "even")
    mfa = zip(questions, create_submission(120), create_submission(0), strict=True)
    served.publish_rows(
        [right if q.subcategory == "mfa" else wrong for q, right, wrong in mfa], "mfa"
    )
    page.goto(export_board(served.board, "site").as_uri() if static else served.url)
    names = page.locator(".board tbody .who a")
    expect(names).to_have_text(["even", "mfa"])
    page.get_by_role("link", name="Access control").click()
    page.get_by_role("link", name=re.compile("Multi-factor", re.I)).click()
    expect(names).to_have_text(["mfa", "even"])
    page.select_option("select.go", label=f"../{HOSTILE}")
    expect(names).to_have_text(["even", "mfa"])
    page.get_by_role("link", name="中文").click()
    expect(page.locator("[aria-sort]")).to_contain_text(HOSTILE)
    page.get_by_role("link", name="even").click()
    expect(page.locator(".big")).to_have_text("75.00")
    if static:
        for file in Path("site").glob("*.html"):
            for target in re.findall(r'(?:<a [^>]*href|<option value)="([^"]+)', file.read_text()):
                assert Path("site", target).is_file()


LONG_NAMES = [f"hf:deepseek-ai/DeepSeek-R1-Distill-Qwen-{size}" for size in ("32B", "14B")]
CRYPTOGRAPHY_EXAM = [
    replace(q, category="cryptography", subcategory=("cryptography", "key-management")[n % 3 % 2])
    if n % 3 < 2
    else q
    for n, q in enumerate(create_exam())
]


@pytest.fixture(scope="module")
def shared_board(tmp_path_factory):
    """`exam` has a holdout, and `newer` has the same ids with other keys."""
    served = HostedBoard(
        CRYPTOGRAPHY_EXAM, holdout=True, directory=tmp_path_factory.mktemp("board")
    )
    newer = [replace(q, question=f"{q.id}?", answer="A") for q in create_exam()]
    served.board.sets.add(newer, name="newer")
    served.entry_ids = [
        served.publish_rows(create_submission(count), name)
        for count, name in zip((110, 60), LONG_NAMES, strict=True)
    ]
    yield served
    served.stop_server()


@pytest.fixture
def phone_page(page):
    page.set_viewport_size({"width": 390, "height": 700})
    return page


def attach_file(page, content):
    buffer = content if isinstance(content, bytes) else json.dumps(content).encode()
    page.set_input_files("[name=file]", {"name": "a.json", "mimeType": "", "buffer": buffer})


def open_upload_form(page, served, content, lang="en"):
    page.goto(f"{served.url}/upload?set=exam&lang={lang}")
    page.fill("form.once [name=token]", served.token)
    page.fill("[name=name]", "model")
    attach_file(page, content)


def expect_refusal(page, text):
    page.click("form.once button")
    expect(page.get_by_role("alert")).to_contain_text(text)


def test_unfinished_export_needs_partial(shared_board, phone_page):
    rows = create_submission(120)
    entry_count = len(shared_board.board.entries.all())
    open_upload_form(phone_page, shared_board, [])
    for empty_count in (62, 10):
        attach_file(
            phone_page, [row | {"answer": ""} for row in rows[:empty_count]] + rows[empty_count:]
        )
        expect_refusal(phone_page, f"no reply to {empty_count} of the 120 questions")
    assert len(shared_board.board.entries.all()) == entry_count
    phone_page.check("[name=partial]")
    phone_page.click("form.once button")
    expect(phone_page.locator(".facts")).to_contain_text("110 / 120")


def test_upload_form_keeps_the_set(shared_board, phone_page):
    selection = phone_page.locator("select[name=set]")
    phone_page.goto(f"{shared_board.url}/leaderboard?set=exam")
    for link_name in ("Upload", "中文"):
        phone_page.get_by_role("link", name=link_name).click()
        expect(selection).to_have_value("exam")
    phone_page.goto(f"{shared_board.url}/upload")
    expect(selection).to_have_value("")
    selection.select_option("exam")
    phone_page.get_by_role("link", name="中文").click()
    expect(phone_page.locator("h1")).to_have_text("提交答案")
    expect(selection).to_have_value("exam")


def test_long_names_stay_visible_on_phone(shared_board, phone_page):
    phone_page.goto(f"{shared_board.url}/leaderboard?set=exam")
    assert phone_page.locator(".scroll").evaluate("e => (e.scrollLeft = 1000, e.scrollLeft)") > 0
    for name in LONG_NAMES:
        link = phone_page.get_by_role("link", name=name)
        box = link.evaluate(
            "e => { const r = new Range(); r.selectNodeContents(e);"
            "return r.getBoundingClientRect().toJSON(); }"
        )
        cell = link.locator("..").bounding_box()
        assert 0 <= cell["x"] <= box["left"] and box["right"] <= cell["x"] + cell["width"] <= 390
    history = shared_board.send_get("/history?set=exam").text
    assert "Qwen-32B</text>" in history and "Qwen-14B</text>" in history


def test_entry_can_be_renamed(shared_board, phone_page):
    entry = shared_board.upload_rows(create_submission(7), "Qwne").json["id"]
    phone_page.request.post(f"{shared_board.url}/sign-in", form={"token": shared_board.token})
    phone_page.goto(f"{shared_board.url}/entry?id={entry}")
    phone_page.click("summary")
    phone_page.fill("[name=name]", "Qwen")
    phone_page.keyboard.press("Enter")
    expect(phone_page.locator("h1")).to_have_text("Qwen Private")


def test_withdrawal_from_retired_set_can_be_undone(shared_board, phone_page, request):
    shared_board.board.sets.retire("exam")
    request.addfinalizer(lambda: shared_board.board.sets.retire("exam", undo=True))
    phone_page.request.post(f"{shared_board.url}/sign-in", form={"token": shared_board.token})
    phone_page.goto(f"{shared_board.url}/entry?id={shared_board.entry_ids[0]}")
    phone_page.get_by_role("button", name="Withdraw").click()
    phone_page.get_by_role("button", name="Publish").click()
    expect(phone_page.locator("#rank")).to_have_text("Rank 1 of 2")


def test_oversized_file_gets_a_page(shared_board, phone_page):
    Path("large.json").write_bytes(b" " * (MAX_UPLOAD_BYTES + 100_000))
    open_upload_form(phone_page, shared_board, [], "zh")
    phone_page.set_input_files("[name=file]", "large.json")
    expect_refusal(phone_page, "文件超过 8 MB 的上限")
    # As a browser without scripts sends it.
    with phone_page.expect_navigation() as navigation:
        phone_page.evaluate("document.querySelector('form.once').submit()")
    assert navigation.value.status == 413
    expect(phone_page.get_by_role("alert")).to_contain_text("文件超过 8 MB 的上限")


def test_chinese_refusal_keeps_every_field(shared_board, phone_page):
    open_upload_form(phone_page, shared_board, [{"question_id": "x", "answer": "A"}], "zh")
    phone_page.check("[name=partial]")
    expect_refusal(phone_page, "第 1 条记录：该题集中没有题号为 'x' 的题目")
    expect(phone_page.locator("form.once [name=token]")).to_have_value(shared_board.token)
    expect(phone_page.locator("[name=partial]")).to_be_checked()
    phone_page.fill("form.once [name=token]", "wrong")
    expect_refusal(phone_page, "令牌无效或已被吊销")


def test_chinese_file_name_and_restart_after_sorting(host_board, phone_page, capsys, serve):
    served = host_board()
    rows = [["question", "A", "B", "answer"]]
    rows += [[f"第 {n} 题？", "甲", "乙", "AB"[n * n % 7 % 2]] for n in range(30)]
    for ordered_rows in (rows, [rows[0], *sorted(rows[1:])]):
        Path(write_workbook(Sheet=ordered_rows)).replace("网络安全考试.xlsx")
        served.site.stop()
        served.site = cseval.serve("网络安全考试.xlsx", board="board", port=0)
    assert "after sorting the rows" in capsys.readouterr().err
    assert [hosted.name for hosted in served.board.sets.all()] == ["网络安全考试", "exam"]
    phone_page.goto(f"{served.site.url}/questions")
    with phone_page.expect_download() as saving:
        phone_page.get_by_role("link", name="Download").first.click()
    assert saving.value.suggested_filename == "网络安全考试.jsonl"
    questions_url = re.search(r"--data (\S+)", phone_page.locator("pre").first.inner_text())[1]
    run = cseval.run(create_model_spec(serve("A")), questions_url)
    assert cseval.BoardClient(served.site.url).submit(run).set == "网络安全考试"


def test_column_headings_are_distinct(shared_board, phone_page):
    for sort in ("category:cryptography", "subcategory:cryptography"):
        phone_page.goto(f"{shared_board.url}/leaderboard?set=exam&sort={sort}")
        headings = [
            text.strip("\xa0▾ ") for text in phone_page.locator("thead th").all_inner_texts()
        ]
        assert {"Cryptography (all)", "Cryptography"} <= set(headings)
        assert len(set(headings)) == len(headings)


def test_trailing_slash_redirects_and_error_page_links_work(shared_board, phone_page):
    assert phone_page.goto(f"{shared_board.url}/leaderboard/?set=exam").status == 200
    expect(phone_page.locator("h1")).to_contain_text("exam")
    assert phone_page.goto(f"{shared_board.url}/no/such/page").status == 404
    for address in phone_page.locator("a").evaluate_all("links => links.map((link) => link.href)"):
        assert shared_board.send_get(address.removeprefix(shared_board.url)).status == 200
