"""Reasoning is masked for every model family, so that it is never scored as the answer."""

import pytest

from cseval import Question, Reply
from cseval.scorers.rule_based import score_completion

QUESTION = Question(
    id="q", type="single", language="en", question="?", options=("x", "y", "z"), answer="B"
)
REASONING = "So the answer is A.\nFinal answer: A"
# The start marker, the end marker, and the text after the answer.
FORMATS = [
    ("<think>", "</think>", ""),
    ("<think>\n", "\n</think>\n<answer>\n", "\n</answer>"),
    ("<think>", "</think>\n<response>", "</response>"),
    ("<seed:think>", "</seed:think>", "<seed:eos>"),
    ("<mm:think>", "</mm:think>", ""),
    ("<think:6124c78e>", "</think:6124c78e>", ""),
    ("<ifm|think_faster>", "</ifm|think_faster>", ""),
    ("[THINK]", "[/THINK]", ""),
    ("◁think▷", "◁/think▷", ""),
    ("<|channel>thought\n", "<channel|>", "<turn|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>", ""),
    (
        "<|open|>think<|sep|>",
        "<|close|>think<|sep|><|open|>response<|sep|>",
        "<|close|>response<|sep|><|close|>message<|sep|>",
    ),
    ("<|content_thinking|>", "<|end_message|><|message_model|><|content_text|>", "<|end_message|>"),
    (" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>", "<|eot|>"),
    (
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
        "<|return|>",
    ),
    ("analysis", "assistantfinal", ""),
]


@pytest.mark.parametrize(("start", "end", "suffix"), FORMATS)
@pytest.mark.parametrize("answer", ["B", "`B`", "B. y"])
def test_reasoning_is_masked_with_or_without_start_marker(start, end, suffix, answer):
    for prefix in (start, ""):
        text = prefix + REASONING + end + answer + suffix
        verdict = score_completion(QUESTION, Reply(text=text))
        assert verdict.status == "correct"
        assert text[verdict.span[0]] == "B"


@pytest.mark.parametrize("start", [start for start, _, _ in FORMATS])
def test_unclosed_reasoning_is_not_an_answer(start):
    assert (
        score_completion(QUESTION, Reply(text=start + REASONING, finish="length")).status
        == "truncated"
    )


@pytest.mark.parametrize(
    "text",
    [
        "analysisSo the answer is A. Hmm wait, no, the second.assistantfinalB. y",
        "analysisLikely A. No, a fixed id.assistantfinalB",
        f"Here is my thought process: {REASONING} Here is my response: B",
        "Here is my thought process: x is too weak.\nAnswer: B",
        "analysis shows that the answer is B",
        "I need no `<thinking>` tag for this.\nAnswer: B",
        "No <think> block is needed.\nAnswer: B",
        "Answer: B\nI left out `</think>`.",
        "不需要<think>标签。答案：B",
        "<think>I must end with `</think>`. The answer is A.</think>B",
    ],
)
def test_markers_are_distinguished_from_ordinary_text(text):
    assert score_completion(QUESTION, Reply(text=text)).status == "correct"
