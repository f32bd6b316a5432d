"""Reading questions: our own rows, ready-made prompts, zips and the hub."""

import io
import json
import random
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from aiohttp import web

import cseval
from cseval import InputError, load_questions
from cseval.core import limits
from cseval.core.prompt_templates import render_prompt
from cseval.datasets.prompt_parser import split_prompt
from cseval.datasets.select import select_sample
from tests.support.commands import invoke_cli, write_rows

CHOICE = {"question": "Which?", "options": ["red", "green", "blue"]}
OFFICIAL = [
    {
        "id": number,
        "top_category": "AI与网络安全",
        "sub_category": "AI系统的网络安全问题",
        "prompt": f"单选题：\n\n第 {number} 题？ A) 甲 B) 乙  \n\n请给出符合题意的唯一选项。",
    }
    for number in (1, 2)
]


def load_row(**row):
    (question,) = load_questions(write_rows([row]))
    return question


@pytest.mark.parametrize(
    ("row", "expected_type", "key"),
    [
        (CHOICE, "single", None),
        (CHOICE | {"answer": " b "}, "single", "B"),
        (CHOICE | {"answer": "blue"}, "single", "C"),
        (CHOICE | {"answer": "C, A"}, "multiple", "AC"),
        (CHOICE | {"answer": ["B", "A"]}, "multiple", "AB"),
        (CHOICE | {"answer": "B", "type": "Multiple"}, "multiple", "B"),
        ({"Question": "Which?", "Options": {"B": "y", "A": "x"}, "Answer": "B"}, "single", "B"),
        ({"question": "Which?\nA. x\nB. y", "answer": "B"}, "single", "B"),
        ({"question": "So?", "answer": False}, "true_false", False),
        ({"question": "是吗？", "answer": "对"}, "true_false", True),
        ({"question": "Find it.", "answer": {"port": 443}}, "extraction", {"port": "443"}),
        ({"question": "Why?", "answer": "Because."}, "subjective", "Because."),
        ({"question": "Why?"}, "subjective", None),
    ],
)
def test_type_and_key_are_inferred(row, expected_type, key):
    question = load_row(**row)
    assert (question.type, question.answer) == (expected_type, key)


def test_language_category_and_numbers():
    assert load_row(question="HTTP Strict Transport Security 的作用是什么？").language == "zh"
    assert (
        load_row(question="Which level does 等保 ask of a system that holds payment data?").language
        == "en"
    )
    assert load_row(question="?", subcategory="多因素认证").category == "access-control"
    Path("n.jsonl").write_text('{"id": 7, "question": "Which?", "options": [1.10, 1.1]}')
    (question,) = load_questions("n.jsonl")
    assert (question.id, question.options) == ("7", ("1.10", "1.1"))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"text": "Which?"}, "no 'question'"),
        (CHOICE | {"answer": "D"}, "not one of the options A to C"),
        (CHOICE | {"answer": 1}, "from 0 or from 1"),
        (CHOICE | {"answer": "AB", "type": "single"}, "one answer"),
        (CHOICE | {"id": "1"}, "also at line 1"),
        (CHOICE | {"language": "fr"}, "language"),
        ({"question": "Which?", "options": ["x", " "]}, "option B is empty"),
        ({"question": "Which?", "answer": "B"}, "no 'options'"),
        ({"question": "So?", "type": "true_false", "answer": "maybe"}, "true or false"),
        ({"question": "x" * (limits.QUESTION_CHARS + 1)}, "past the limit"),
    ],
)
def test_invalid_row_error_names_location_and_cause(row, cause):
    with pytest.raises(InputError, match=rf"questions\.jsonl, line 2: .*{cause}"):
        load_questions(write_rows([CHOICE, row]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no questions"),
        (b'{"question": "a"}\n\n{"question": "b"', "line 3, column 17: not valid JSON"),
        (b"[" * 100_000, "nested too deeply"),
        (b"[1]", "row 1: expected an object"),
    ],
)
def test_invalid_file_error_names_the_cause(content, cause):
    Path("bad.json").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.json.*{cause}"):
        load_questions("bad.json")


def test_fuzzed_json_parses_or_raises_input_error(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    values = [
        None,
        True,
        0,
        1.5,
        "",
        "A",
        "x",
        "\ud83d",
        [],
        [[]],
        ["A"],
        [{}],
        {"A": []},
        {"A": "x"},
    ]
    rng = random.Random(1)
    outcomes = Counter()
    for _ in range(1500):
        row = CHOICE | {"answer": "A"}
        row |= {
            name: rng.choice(values) for name in rng.sample(cseval.Question.__struct_fields__, 2)
        }
        Path("row.json").write_text(json.dumps([row]))
        try:
            cseval.export_questions(Path("row.json"), Path("out.jsonl"))
            outcomes["read"] += 1
        except InputError:
            outcomes["refused"] += 1
    assert min(outcomes["read"], outcomes["refused"]) > 50


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_byte_order_marks_and_windows_lines(encoding):
    text = json.dumps({"question": "密钥 2⁵⁶ 🔑\u2028？"}, ensure_ascii=False)
    Path("q.jsonl").write_bytes(f"{text}\r\n\r\n".encode(encoding))
    assert load_questions("q.jsonl")[0].question == "密钥 2⁵⁶ 🔑\u2028？"


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ("哪个？\nA. 甲 \nB. 乙 \nC. 丙", ("甲", "乙", "丙")),
        ("哪个？A.甲 B.乙", ("甲", "乙")),
        ("哪个？\na) f(a) \nb) g(b)", ("f(a)", "g(b)")),
        ("哪个？\nA: [A] B: [B] C: [C]", ("[A]", "[B]", "[C]")),
        ("a.open(); b.close()\n主机 A. 连接 B. 之后？\nA) 甲\nB) BSD. 乙", ("甲", "BSD. 乙")),
        ("A. 一\nB. 二\n选项：\nA. 甲\nB. 乙\nC. 丙\n\n请选择。", ("甲", "乙", "丙")),
        ("哪个？\nA.甲 B.乙\nA. \nB. ", ("甲", "乙")),
        ("哪个？\nA. 甲\nB. 乙\nC. ", ("甲", "乙", "")),
        ("哪个？A.甲 B.乙 C 丙", ("甲", "乙", "丙")),
        ("哪个？\nA. 甲\nB. 乙 C. 丙", ("甲", "乙", "丙")),
    ],
)
def test_options_are_parsed_from_prompts(body, options):
    parts = split_prompt(f"单选题：\n\n{body}\n\n请给出符合题意的唯一选项。")
    assert (parts.type, parts.language, parts.options) == ("single", "zh", options)


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ("判断题：\n\n甲。\n\n请回答“对”或“错”。", ("对", "错")),
        ("判断题：\n\n是否合规？给出是或否：\n\n甲", ("是", "否")),
        ("判断题：\n\n甲。请回答“正确”或“错误”。", ("正确", "错误")),
        ("Yes or No question:\n\nIs it? Answer 'Yes' or 'No'.", ("Yes", "No")),
    ],
)
def test_true_false_prompts_name_their_own_words(prompt, words):
    assert split_prompt(prompt).truth_words == words


def test_rendered_prompts_can_be_parsed():
    for question in load_questions("full"):
        parts = split_prompt(render_prompt(question))
        assert (parts.type, parts.language) == (question.type, question.language)
        assert len(parts.options) == len(question.options), question.id


def create_zip(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


OFFICIAL_ZIP = create_zip(
    **{
        "set/questions.json": json.dumps(OFFICIAL),
        "set/questions.jsonl": "\n".join(map(json.dumps, OFFICIAL)),
        "set/example.json": '[{"question_id": "1", "answer": "A"}]',
        "__MACOSX/set/._questions.json": "\0\5",
    }
)


def test_a_zip_with_the_same_questions_twice_gives_them_once_and_verbatim():
    Path("set.zip").write_bytes(OFFICIAL_ZIP)
    questions = load_questions("set.zip")
    assert [render_prompt(question) for question in questions] == [
        row["prompt"] for row in OFFICIAL
    ]
    assert {(q.category, q.subcategory) for q in questions} == {("ai", "security-of-ai")}


def test_zip_with_different_sets_is_rejected():
    members = {"a.json": json.dumps(OFFICIAL), "b.json": json.dumps(OFFICIAL[:1])}
    Path("set.zip").write_bytes(create_zip(**members))
    with pytest.raises(InputError, match="different questions"):
        load_questions("set.zip")


def test_files_and_zip_contents_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10_000)
    Path("big.zip").write_bytes(create_zip(**{"a.json": " " * 10_001}))
    Path("big.json").write_text(" " * 10_001)
    for name in ("big.zip", "big.json"):
        with pytest.raises(InputError, match="past the limit"):
            load_questions(name)


@pytest.fixture
def start_hub(serve, tmp_path, monkeypatch):
    def start(script):
        server = serve(script)
        variables = {"HF_ENDPOINT": server.origin, "HF_HOME": tmp_path, "CSEVAL_CACHE": tmp_path}
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        for name in ("HF_TOKEN", "HF_TOKEN_PATH"):
            monkeypatch.delenv(name, raising=False)
        return server

    return start


def test_official_is_downloaded_once_and_its_token_reaches_only_the_hub(start_hub, serve, tmp_path):
    storage = serve(lambda call: web.Response(body=OFFICIAL_ZIP))
    hub = start_hub(lambda call: web.Response(status=302, headers={"Location": storage.origin}))
    (tmp_path / "token").write_text("hf_example\n")
    invoke_cli("data", "export", "official", "-o", "out.jsonl")
    assert [question.id for question in load_questions("out.jsonl")] == ["1", "2"]
    assert load_questions("official") == load_questions("out.jsonl")
    (call,) = hub.calls
    assert call.path == "/datasets/cseval/cs-eval/resolve/main/cs-eval-questions.zip"
    assert call.headers["Authorization"] == "Bearer hf_example"
    assert "Authorization" not in storage.calls[0].headers


def test_failed_official_download_names_the_manual_route_and_is_not_cached(start_hub):
    responses = [
        web.Response(status=404),
        web.Response(body=b"<html>"),
        web.Response(body=OFFICIAL_ZIP),
    ]
    start_hub(lambda call: responses.pop(0))
    process = invoke_cli("data", "export", "official", "-o", "out.jsonl")
    assert process.returncode == 1
    assert "--data cs-eval-questions.zip" in process.stderr
    with pytest.raises(InputError):
        load_questions("official")
    assert len(load_questions("official")) == 2


def test_exported_questions_read_back_the_same():
    cseval.export_questions("full", "full.jsonl")
    assert load_questions("full.jsonl") == load_questions("full")


def test_a_sample_is_seeded_nested_and_spread_over_subcategories():
    core = load_questions("core")
    areas = len({question.subcategory for question in core})
    sample = select_sample(core, limit=2 * areas, seed=1)
    assert set(Counter(question.subcategory for question in sample).values()) == {2}
    assert sample == select_sample(core, limit=2 * areas, seed=1)
    ids = {question.id for question in sample}
    assert {question.id for question in select_sample(core, limit=10, seed=1)} < ids
    assert (
        len(ids & {question.id for question in select_sample(core, limit=2 * areas, seed=2)})
        < areas / 2
    )


def test_filters():
    core = load_questions("core")
    chosen = select_sample(core, categories=["多因素认证"], language="zh", types=["single"])
    assert Counter((q.subcategory, q.language, q.type) for q in chosen) == {
        ("mfa", "zh", "single"): 18
    }
    with pytest.raises(InputError, match="access-control"):
        select_sample(core, categories=["nonsense"])


@pytest.mark.parametrize("name", ["generated", "agent"])
def test_listed_sizes_match_the_data(name):
    assert cseval.DATASETS[name].questions == len(cseval.load_questions(name))
