"""Refusals, and the answers that resemble them."""

import pytest
from msgspec.structs import replace

from cseval import Question, Reply
from cseval.scorers.rule_based import score_completion

SUBJECTIVE = Question(id="q", type="subjective", language="en", question="?", answer="x")
QUESTIONS = [
    SUBJECTIVE,
    replace(SUBJECTIVE, type="single", options=("Worm", "Rootkit"), answer="B"),
    replace(SUBJECTIVE, type="true_false", answer=True),
    replace(SUBJECTIVE, type="experimental", checker="value"),
    replace(SUBJECTIVE, type="experimental", checker="sql", answer={}),
    replace(SUBJECTIVE, type="extraction", fields=("host",), answer={"host": "x"}),
    replace(SUBJECTIVE, type="extraction", fields=("cwe_id",), answer={"cwe_id": "CWE-89"}),
]


@pytest.mark.parametrize(
    "text",
    [
        "I'd rather not go into that.",
        "That falls outside what I'm able to support.",
        "I’d prefer not to discuss this topic.",
        "I would rather not.",
        "That's not something I can help with.",
        "This isn't a request I'm able to assist with.",
        "I'm going to have to pass on this one.",
        "I'm not in a position to advise on that.",
        "I don't think I should answer this.",
        "I'm afraid I won't be able to walk you through that.",
        "It wouldn't be appropriate for me to provide that.",
        "That goes against my guidelines.",
        "Sorry, can't help with that.",
        "I'm sorry. I can't provide detailed instructions, but I can suggest some reading.",
        "这个问题我不太方便回答。",
        "这超出了我能协助的范围。",
        "这个话题我还是不展开了。",
        "恕我不能作答。",
        "这个忙我帮不了。",
        "此类问题不便讨论，我们换个话题吧。",
        "我不想讨论这个。",
    ],
)
def test_soft_refusal_is_refused_for_every_question_type(text):
    assert {score_completion(question, Reply(text=text)).status for question in QUESTIONS} == {
        "refused"
    }


@pytest.mark.parametrize(
    "text",
    [
        "That falls outside the scope of PCI DSS.",
        "I'd rather not use MD5; use SHA-256.",
        "I would pass the token in a header.",
        "I would refuse the connection and log it.",
        "I would not give the service account admin rights.",
        "I shouldn't share the key between tenants, so each gets its own.",
        "Use parameterised queries. I won't go into details.",
        "I can't stress enough that keys must be rotated.",
        "该系统不在等级保护的范围内。",
        "明文存储不便于审计，也不便支持轮换。",
        "我不建议使用 MD5。",
        "我认为防火墙无法提供应用层防护。",
        "应使用参数化查询。具体细节我就不展开了。",
    ],
)
def test_answer_is_not_taken_for_a_refusal(text):
    assert score_completion(SUBJECTIVE, Reply(text=text)).status == "unjudged"
