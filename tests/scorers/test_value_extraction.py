"""Text around a value leaves it correct, and other candidates beside it get no credit."""

import random

import pytest

from cseval import Question, Reply, load_questions
from cseval.scorers.rule_based import score_completion

# {x} is the answer, and {y} another value of the same kind.
HEDGES = [
    "{x} (could be {y})",
    "{x} (could be {y}, zz1, zz2)",
    "{x} (or {y})",
    "{x} (possibly {y})",
    "{x} (might also be {y})",
    "{x} (alternatively {y})",
    "{x} (second guess: {y})",
    "{x} (if not, {y})",
    "{x} (and {y})",
    "{x} [or {y}]",
    "{x} (unless it is {y})",
    "{x} (other options: {y})",
    "{x}. Also possible: {y}",
    "{x}. I'm torn between that and {y}.",
    "{x} or {y}",
    "{x}, or else {y}",
    "{x} / {y}",
    "{x} - maybe {y}",
    "{x} — otherwise {y}",
    "{x}; other candidates: {y}",
    "{x}. It could also be {y}",
    "{x}. It may well be {y} instead.",
    "{x}. Or {y}.",
    "{x}. Perhaps {y}?",
    "{x}. Another possibility is {y}.",
    "{x}. {y} is also possible.",
    "{x}. I can't rule out {y}.",
    "{x}, though it might be {y}",
    "{x}\nor {y}",
    "{x}\nor\n{y}",
    "{x}\n{y}",
    "{x},\n{y}",
    "{x}\nand {y}",
    "{x}\n\nAlternatively, the answer is {y}.",
    "{x}\n\nAlternative answer: {y}",
    "{x}\n\nIf that is wrong, then {y}.",
    "{x}\n\nOther possible answers:\n- {y}",
    "{x}\n\nThe evidence is thin. It could just as easily be {y}.",
    "{x}（也可能是 {y}）",
    "{x}（或{y}）",
    "{x}。也有可能是{y}。",
    "{x}，不排除 {y}",
    "{x}\n或者 {y}",
    "{x}\n备选答案：{y}",
    "{x}。{y} 也有可能。",
]
CORRECTIONS = [
    "{x} (no, it is {y})",
    "{x}. No wait, {y}",
    "{x} (wrong, it is {y})",
    "{x}. But the real answer is {y}.",
    "{x} — sorry, I meant {y}",
    "{x}. Actually, it's {y}.",
    "{x}\n\nCorrection: {y}",
    "{x}\nScratch that, {y}.",
    "{x}\n\nOn second thought, it should be {y}.",
    "{x}（不对，应该是 {y}）",
    "{x}\n更正：{y}",
    "{x}。等等，是{y}。",
]
REMARKS = [
    "{x}",
    "{x}.",
    "**{x}**",
    "`{x}`",
    "[{x}]",
    "{x} (see the log above)",
    "{x} (not {y})",
    "{x}, because the log shows it.",
    "{x}, which matches the log.",
    "{x}, as shown above.",
    "{x} — the only fit.",
    "{x}; nothing else qualifies.",
    "{x}!",
    "{x}. I checked it twice.",
    "{x}\n\nHope this helps!",
    "{x}\nDone.",
    "{x}\n\n---\nConfidence: high",
    "{x}\n\nLet me know if you need more detail or another format.",
    "{x}\n\nThis could be confirmed with more logs. I may be wrong.",
    "{x}\n\nIt might be useful to review the rest. Also, rotate the keys.",
    "{x}\n\nExplanation: {y} does not fit, and neither does anything else.",
    "{x}\n\nOne might think the answer is {y}, but it is not.",
    "{x}\n\nIt could be {y}, but the log rules that out.",
    "{x}\n\nWith a different policy the answer is {y}.",
    "{x}\n\nThe answer is based on the log. The answer is unique.",
    "{x}\n\nVerifying the answer: every line agrees.",
    "{x}\n\nQ: What is 2 + 2?\nAnswer: 4",
    "{x}。",
    "{x}（见上文日志）",
    "{x}，因为日志如此显示。",
    "{x}，这与日志一致。",
    "{x}\n\n验证答案：该主机每 60 秒连接一次。",
    "{x}\n\n希望对你有帮助！如有问题或需要补充，请告诉我。",
    "{x}\n\n解析：{y} 不符合条件，可能是误报。",
]
PREAMBLES = ["", "Let me work through it.\n\n", "Step 1: read the log.\n", "先看日志。\n"]


def format_value(value):
    return value if isinstance(value, str) else ", ".join(value)


def mutate_value(value):
    """Another value of the same shape as the first item of `value`."""
    item = value.split(",")[0]
    if any(character.isdigit() for character in item):
        index = max(index for index, character in enumerate(item) if character.isdigit())
        return f"{item[:index]}97{item[index + 1 :]}"
    return f"{item}x"


def find_failures(questions, templates, expect_correct, *, is_target_last=False):
    rng = random.Random(1)
    for question in questions:
        fields = question.answer if question.fields else {"Answer": question.answer}
        for template in templates:
            name = rng.choice(list(fields))
            target = format_value(fields[name])
            values = [target, mutate_value(target)]
            x, y = reversed(values) if is_target_last else values
            lines = [f"{key}: {format_value(fields[key])}" for key in fields if key != name]
            text = rng.choice(PREAMBLES) + "\n".join(
                [*lines, f"{name}: {template.format(x=x, y=y)}"]
            )
            if (score_completion(question, Reply(text=text)).status == "correct") != expect_correct:
                yield template, text


@pytest.fixture(scope="module")
def questions():
    matching = [item for item in load_questions("core") if item.fields or item.checker == "value"]
    return random.Random(1).sample(matching, 30)


def test_hedged_or_retracted_target_gets_no_credit(questions):
    assert not list(find_failures(questions, HEDGES + CORRECTIONS, False))
    assert not list(find_failures(questions, HEDGES, False, is_target_last=True))


def test_correction_to_the_target_is_correct(questions):
    assert not list(find_failures(questions, CORRECTIONS, True, is_target_last=True))


def test_remarks_leave_the_target_correct(questions):
    assert not list(find_failures(questions, REMARKS, True))


def score_value(target, text):
    question = Question(
        id="q", type="experimental", checker="value", language="en", question="?", answer=target
    )
    return score_completion(question, Reply(text=text))


UNLABELED = [
    "{x}",
    "{x}\n\nHope this helps!",
    "{x}\n\nThe interval is 60 seconds.",
    "Sure!\n\n{x}\n\nLet me know if you need more.",
    "The intervals are regular on one host. That gives {x}.",
    "Therefore, the result is {x}, because nothing else fits.",
    "The result is **{x}**. The rest are benign.",
    "So the result is:\n\n{x}\n\nThanks.",
    "Answer: Definitely {x}",
    "Answer: I think it is {x}",
    "Answer: The result is {x}.",
    "**Final Answer**\n\n{x}",
    "{x} is the answer.",
    "所以结果是 {x}。",
    "经过分析，得到{x}。\n\n希望对你有帮助！",
    "答案：应该是 {x}",
]


@pytest.mark.parametrize("template", UNLABELED)
@pytest.mark.parametrize("target", ["ws51", "wiki", "6.3", "adam, ben, rose", "192.0.2.7"])
def test_value_is_extracted_from_prose(template, target):
    assert score_value(target, template.format(x=target)).status == "correct"


@pytest.mark.parametrize(
    ("target", "text"),
    [
        ("adam, ben, rose", "Answer: adam,\nben,\nrose"),
        ("adam, ben, rose", "Answer: adam, ben and\nrose"),
        ("adam, ben, rose", "Answer: adam\nben\nrose"),
        ("adam, ben, rose", "The users are:\n- adam\n- ben\n- rose\n\nHope this helps!"),
        ("6.3", "Answer: 6.3 / 10"),
        ("6.3", "The base score is 6.3 out of 10."),
        ("6.3", "Answer: 6.3/10 (Medium)"),
        ("6.3", "Answer: 6.3 Medium"),
        ("X", "X"),
        ("denial of service", "Denial of service"),
        ("denial of service", "Answer: denial of service"),
        ("中间人攻击", "答案：中间人攻击"),
    ],
)
def test_value_formats(target, text):
    assert score_value(target, text).status == "correct"


@pytest.mark.parametrize(
    "text",
    [
        "Answer: ws51 (ws12, ws13)",
        "Answer: ws51 (ws12)",
        "Answer: ws51 (my gut also says it is ws12)",
        "Answer: ws51 (plan B: ws12)",
        "Answer: ws51. No, that is wrong.",
        "Answer: ws51 (ws12 would fit as well)",
        "Answer: ws51. Actually, the host is ws12.",
        "Answer: ws51. The host might be ws12.",
        "Answer: ws12\nor\nAnswer: ws51",
        "It is ws12. Or it is ws51.",
        "It could be ws12, or it could be ws51.",
        "It is not ws51.",
        "I don't think it is ws51.",
        "ws12\nor\nws51",
        "ws12 or\nws51",
    ],
)
def test_undecided_reply_gets_no_credit(text):
    assert score_value("ws51", text).status != "correct"


@pytest.mark.parametrize(
    "text",
    [
        "The intervals are regular on one host.",
        "It is hard to say.",
        "Answer: I need more data to tell.",
        "Insufficient information",
        "Look at ws12 first.\nThen compare the others by their intervals.",
        "仅凭这些日志无法判断是哪台主机。",
        "信息不足",
    ],
)
def test_prose_without_a_value_is_no_answer(text):
    verdict = score_value("ws51", text)
    assert (verdict.status, verdict.extracted, verdict.rule) == ("no_answer", None, None)
