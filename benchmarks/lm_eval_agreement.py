"""Compare five-shot log-probabilities with lm-eval's, question by question, in float32.

python lm_eval_agreement.py [MODEL] [QUESTION_COUNT]

lm-eval gets the same messages, and applies the chat template, tokenizes and scores by itself.
"""

import json
import math
import sys
import tempfile
from pathlib import Path

import lm_eval
from lm_eval.tasks import TaskManager

import cseval

TOLERANCE = 0.01


def normalize_logprobs(values):
    total = math.log(sum(map(math.exp, values)))
    return [value - total for value in values]


def compute_max_difference(pairs):
    return max(abs(a - b) for pair in pairs for a, b in zip(*pair, strict=True))


def main(model="HuggingFaceTB/SmolLM2-135M-Instruct", question_count="20"):
    questions = [q for q in cseval.load_questions("foundation") if q.type == "single"]
    questions.sort(key=lambda question: len(cseval.render_prompt(question).encode()))
    shortest = [
        question
        for language in ("en", "zh")
        for question in [q for q in questions if q.language == language][: int(question_count) // 2]
    ]
    with tempfile.TemporaryDirectory() as directory:
        data = Path(directory, "questions.jsonl")
        cseval.export_questions(shortest, data)
        spec = cseval.ModelSpec(f"hf:{model}", method="logprob", dtype="float32", device="cpu")
        results = cseval.run(spec, data, few_shot=5, out=Path(directory, "run")).results
        _, task = cseval.write_lm_eval_tasks(directory, [data])
        samples = lm_eval.simple_evaluate(
            "hf",
            {"pretrained": model, "dtype": "float32"},
            tasks=[task],
            task_manager=TaskManager(include_path=directory, include_defaults=False),
            num_fewshot=5,
            apply_chat_template=True,
            device="cpu",
            bootstrap_iters=0,
        )["samples"][task]
    by_id = {sample["doc"]["id"]: sample for sample in samples}
    pairs = [
        (list(r.reply.logprobs.values()), [p for p, _ in by_id[r.question.id]["filtered_resps"]])
        for r in results
    ]
    report = {
        "questions": len(results),
        "same_choice": sum(a.index(max(a)) == b.index(max(b)) for a, b in pairs),
        "same_verdict": sum(r.verdict.score == by_id[r.question.id]["acc"] for r in results),
        "max_difference": compute_max_difference(pairs),
        # lm-eval moves the template's last newline into each choice, which shifts them all equally.
        "max_normalized_difference": compute_max_difference(
            [tuple(map(normalize_logprobs, pair)) for pair in pairs]
        ),
    }
    print(json.dumps(report))
    sys.exit(
        report["same_choice"] < len(results) or report["max_normalized_difference"] > TOLERANCE
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
