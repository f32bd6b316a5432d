"""Recall, false matches and speed of `cseval data overlap`, against lm-eval's n-gram janitor.

The clean documents are cut from the text files given, and from questions generated with another
seed, which share their templates with `core`.
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

from measure import CSEVAL, time_command

sys.path.append(str(Path(__file__).parents[1]))

import cseval
from tests.support.planted_questions import plant_question

PEER_PROGRAM = """
import json, sys
from lm_eval.decontamination.janitor import Janitor
janitor = Janitor()
for line in open(sys.argv[1]):
    janitor.register_contaminant_python(json.loads(line))
texts = (json.loads(line)["text"] for line in open(sys.argv[2]))
print(sum(janitor.clean_python(text) != [text] for text in texts))
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("texts", nargs="+", type=Path, help="UTF-8 files without questions of `core`")
parser.add_argument("--documents", type=int, default=100_000)
parser.add_argument("--characters", type=int, default=3_000, help="mean document length")
parser.add_argument("--peer", help="a Python that has lm-eval")
arguments = parser.parse_args()

rng = random.Random(0)
sources = [path.read_text(encoding="utf-8") for path in arguments.texts]
questions = cseval.load_questions("core")
unseen_prompts = list(map(cseval.render_prompt, cseval.generate(991, 20)))


def create_document():
    source = rng.choice(sources)
    start = rng.randrange(len(source))
    return source[start : start + rng.randrange(2 * arguments.characters)]


with tempfile.TemporaryDirectory() as directory:
    clean, contaminated, prompts = (
        Path(directory, f"{name}.jsonl") for name in ("clean", "contaminated", "prompts")
    )
    with clean.open("w", encoding="utf-8") as file:
        for index in range(arguments.documents):
            text = create_document() + "".join(unseen_prompts[index : index + 1])
            print(json.dumps({"text": text}, ensure_ascii=index % 2 == 0), file=file)
    with contaminated.open("w") as file:
        for question in questions:
            text = f"{create_document()}\n{plant_question(question, rng)}\n{create_document()}"
            print(json.dumps({"text": text}), file=file)
    overlap = cseval.find_overlap(contaminated, ["core"], use_subinterpreters=True)
    found = {m.question for m in overlap.matches if questions[m.line - 1].id == m.question}
    print(f"Found {len(found):,} of {len(questions):,}; {len(overlap.matches) - len(found)} others")
    false_matches = cseval.find_overlap(clean, ["core"], use_subinterpreters=True).matches
    print(f"False matches in {arguments.documents:,} documents: {false_matches}")
    timing = time_command(CSEVAL, "data", "overlap", clean, "--against", "core")
    megabytes = clean.stat().st_size / 1e6
    print(f"cseval: {megabytes:,.0f} MB in {timing}; {megabytes / timing.seconds:.0f} MB/s")
    if arguments.peer:
        prompts.write_text("".join(json.dumps(cseval.render_prompt(q)) + "\n" for q in questions))
        peer = time_command(arguments.peer, "-c", PEER_PROGRAM, prompts, clean)
        print(f"lm-eval: {peer}; {peer.seconds / timing.seconds:.1f}x")
