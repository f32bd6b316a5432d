import gzip
import json
import random
from compression import zstd
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

import cseval
from cseval.quality.overlap import corpus
from tests.support.commands import invoke_cli, run_cli, write_rows
from tests.support.planted_questions import plant_question

FILLER = "Routine notes about patch windows. 本周的例行维护记录。\n" * 3
QUESTION = {
    "id": "q",
    "question": "Which control stops a stolen session cookie from being read by a script?",
    "options": ["The HttpOnly attribute", "The Secure attribute", "A short lifetime"],
    "answer": "A",
}
LEAK = "\n".join([QUESTION["question"], "", *reversed(QUESTION["options"])])
DOCUMENTS = [FILLER, f"{FILLER}{LEAK}\n{FILLER}", "last"]
RECORDS = [{"messages": [{"role": "user", "content": text}]} for text in DOCUMENTS]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS).encode()


def find_question(files, output=None):
    return cseval.find_overlap(files, [write_rows([QUESTION])], output)


def test_planted_questions_are_found_and_their_templates_are_not():
    rng = random.Random(0)
    questions = cseval.load_questions("core")
    questions = [q for q in questions if q.subcategory < "d" or "dmarc-outcome" in q.id]
    planted = rng.sample(questions, 300)
    fresh = cseval.generate(5, 30, ["dmarc-outcome"])
    texts = [FILLER + plant_question(q, rng) + FILLER for q in planted]
    rows = [{"text": text} for text in [*texts, *map(cseval.render_prompt, fresh)]]
    overlap = cseval.find_overlap(write_rows(rows), [questions])
    found = [(match.line, match.question) for match in overlap.matches]
    assert found == [(line, question.id) for line, question in enumerate(planted, 1)]
    assert (overlap.documents, overlap.matched_documents) == (360, 300)


@pytest.mark.parametrize(
    "name, encode, decode",
    [
        ("c.jsonl", bytes, bytes),
        ("c.jsonl.gz", gzip.compress, gzip.decompress),
        ("c.jsonl.zst", zstd.compress, zstd.decompress),
    ],
)
def test_clean_copy_keeps_the_other_records_byte_for_byte(name, encode, decode):
    Path(name).write_bytes(encode(JSON_LINES))
    overlap = find_question(name, f"clean/{name}")
    assert (overlap.documents, overlap.matched_documents, overlap.question_ids) == (3, 1, ["q"])
    assert decode(Path("clean", name).read_bytes()) == b"".join(JSON_LINES.splitlines(True)[::2])


def test_directory_of_text_json_and_parquet_is_cleaned(monkeypatch):
    monkeypatch.setattr(corpus, "_BLOCK_BYTES", 40)
    Path("corpus/chat").mkdir(parents=True)
    Path("corpus/notes.txt").write_text(DOCUMENTS[1], encoding="utf-8-sig")
    Path("corpus/chat/all.json").write_text(json.dumps(RECORDS, indent=2))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS * 200), "corpus/rows.parquet")
    overlap = find_question("corpus", "clean")
    assert (overlap.documents, overlap.matched_documents) == (604, 202)
    assert len(overlap.matches) == 202
    assert Path("clean/notes.txt").read_text(encoding="utf-8-sig") == FILLER * 2
    assert json.loads(Path("clean/chat/all.json").read_text()) == RECORDS[::2]
    assert pyarrow.parquet.read_table("clean/rows.parquet").to_pylist() == RECORDS[::2] * 200


def test_match_does_not_span_two_documents():
    words = LEAK.split()
    rows = [{"text": " ".join(half)} for half in (words[:7], words[7:])]
    assert not find_question(write_rows(rows, "corpus.jsonl")).matches


def test_python_call_starts_no_subinterpreter(monkeypatch):
    monkeypatch.setattr("cseval.quality.overlap.search.InterpreterPoolExecutor", None)
    Path("corpus.jsonl").write_bytes(JSON_LINES)
    assert find_question("corpus.jsonl").matched_questions == 1


def test_command_exits_1_only_on_a_match():
    arguments = ("data", "overlap", "--against", write_rows([QUESTION]), "--json")
    Path("corpus.jsonl").write_bytes(JSON_LINES + b'{"text": "cut \\u4e2d off')
    done = run_cli(*arguments, "corpus.jsonl", "-o", "clean.jsonl")
    assert (done.returncode, json.loads(done.stdout)["matched_questions"]) == (1, 1)
    done = invoke_cli(*arguments, "clean.jsonl")
    assert (done.returncode, json.loads(done.stdout)["documents"]) == (0, 3)


@pytest.mark.parametrize(
    "name, content, expected",
    [
        ("a.txt", DOCUMENTS[1].encode("utf-16"), "not UTF-8"),
        ("a.txt", DOCUMENTS[1].encode("gbk"), "not UTF-8"),
        ("a.jsonl.gz", gzip.compress(JSON_LINES)[:-12], "cut off"),
        ("a.json", b'[{"text": "one"}, {"text": ', "not valid JSON"),
        ("a.parquet", b"PAR1 and nothing else", "not valid Parquet"),
        ("a.docx", b"PK\x03\x04", "zip"),
    ],
)
def test_unreadable_corpus_is_not_reported_as_clean(name, content, expected):
    Path(name).write_bytes(content)
    with pytest.raises(cseval.InputError, match=expected):
        find_question(name)


@pytest.mark.parametrize("output", ["corpus.jsonl", ".", "questions.jsonl"])
def test_input_is_never_overwritten(output):
    Path("corpus.jsonl").write_bytes(JSON_LINES)
    with pytest.raises(cseval.InputError, match="overwrite"):
        find_question("corpus.jsonl", output)
