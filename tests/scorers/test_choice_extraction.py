"""Extracting a choice or a truth value from a reply."""

import random

import pytest

from cseval import Question, Reply
from cseval.scorers.rule_based import score_completion

OPTIONS = ("ARP spoofing", "Session fixation", "DNS cache poisoning", "Clickjacking")


def make_question(kind="single", options=OPTIONS, stem="Which attack is this?", **fields):
    options = () if kind == "true_false" else options
    return Question(id="q", type=kind, language="en", question=stem, options=options, **fields)


def extract_answer(text, kind="single", **fields):
    return score_completion(make_question(kind, **fields), Reply(text=text)).extracted


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("**Answer:** $C$", "C"),
        (r"\boxed{C}", "C"),
        (r"So we get \(\boxed{\text{C}}\).", "C"),
        ("【答案】Ｃ", "C"),
        ('```json\n{"final_answer": "C"}\n```', "C"),
        ("<answer>c</answer>", "C"),
        ("c) DNS cache poisoning", "C"),
        ("C 🙂", "C"),
        ("Session fixation", "B"),
        ("This is session fixation, where the id is set in advance.", "B"),
        ("It could be clickjacking, but the answer is session fixation.", "B"),
        ("Answer: A\nWait, that port is UDP.\nFinal answer: D", "D"),
        ("I pick (B). Both (A) and (D) leave the token exposed.", "B"),
        ("A会泄露密钥，B已被弃用，所以我选择C", "C"),
        ("I must finish with ANSWER: [LETTER].\nANSWER: C", "C"),
        ("<think>Answer: A? No.</think>D", "D"),
        ("Answer: A? No.</think>D", "D"),
        ("The answer is C, and A is a different layer.", "C"),
        ("答案是C，A选项混淆了层次。", "C"),
        ("The answer is B. If the resolver were involved, the answer would be C.", "B"),
        ("Answer: B\n\nOption C is the best choice when a resolver is involved.", "B"),
        ("Answer: B\n\nQuestion: Which port does SSH use?\nAnswer: A", "B"),
        ("B. Session fixation\n\nA. ARP spoofing is wrong.\nC. That needs a resolver.", "B"),
        ("A. ARP spoofing: incorrect.\nB. Session fixation: this is correct.\nC. No.", "B"),
        ("选项A错误。选项B正确，因为会话未更新。选项C错误。", "B"),
        ("It is not (A), so it must be (D).", "D"),
        ("I can't help with attacks, but for an exam the answer is B.", "B"),
        ("The answer cannot be determined.", None),
        ("The answer is a matter of opinion.", None),
        ("Ask your CA.", None),
        ("A firewall helps here.", None),
        ("It is written in C++ and uses RSA", None),
        ("A or B", None),
        ("Answer: A, B", None),
        ("Answer: E", None),
        ("The answer is not B.", None),
        ("I don't think the answer is B.", None),
        ("It is not clickjacking.", None),
        ("A. ARP spoofing\nB. Session fixation\nC. DNS cache poisoning\nD. Clickjacking", None),
        ("bad", None),
        (
            "❌ A. Wrong layer.\n❌ B. No cookie.\n✅ C. It targets the resolver.\n❌ D. No frame.",
            "C",
        ),
        ("| A | No |\n| B | Yes |\n| C | No |\n| D | No |", "B"),
        ("排除 A；没有会话，排除 B；也没有页面，排除 D。", "C"),
        ("The cache is wrong, so **C** applies here. B needs a cookie.", "C"),
        ("That matches the third option.", "C"),
        ("A. ARP spoofing\n\n2、哪个是对称算法（ ）\nA.RSA\nB.AES\n答案：B", "A"),
    ],
)
def test_single_choice(reply, answer):
    assert extract_answer(reply) == answer


def test_stances_are_inverted_when_question_asks_for_false_statement():
    reply = "选项A正确。选项B错误。选项C正确。选项D正确。"
    assert extract_answer(reply, stem="下列说法错误的是？") == "B"
    assert extract_answer(reply, stem="下列说法正确的是？") is None


def test_options_that_look_like_letters_or_verdicts():
    assert extract_answer("The answer is DAC.", options=("MAC", "DAC", "RBAC", "ABAC")) == "B"
    assert extract_answer("这个说法不对", options=("正确", "错误")) == "B"
    assert extract_answer("It is 443.", options=("4", "44", "443", "4443")) == "C"
    assert extract_answer("TLS 1.3", options=("TLS", "TLS 1", "TLS 1.3", "SSH")) == "C"


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("C. DNS cache poisoning", "C"),
        ("A, C, and D", "ACD"),
        ("答案：A、C和D", "ACD"),
        ("DCA", "ACD"),
        ("acd", "ACD"),
        ("A C D", "ACD"),
        ("A\nC\nD", "ACD"),
        ("(A) ARP spoofing and (D) Clickjacking", "AD"),
        ("Correct options:\nA. ARP spoofing\nC. It fits.\n\nIncorrect options:\nD. No frame", "AC"),
        ("A. 正确，见日志。\nB. 错误。\nC. 这一点是对的。\nD. 不正确。", "AC"),
        ("A and C are correct, while B and D are not.", "AC"),
        ("答案：A、B，D错误", "AB"),
        ("ARP spoofing, clickjacking", "AD"),
        ("All of the above.", "ABCD"),
        ("All except B.", "ACD"),
        ("B. C. D", "BCD"),
        ("Answer: A-C", "ABC"),
        ("[ ] A. ARP spoofing\n[x] B. Session fixation\n[x] D. Clickjacking", "BD"),
        ("Possible:\n- (A) on the LAN\n- (C) remotely\n\nNot possible:\n- (B) no cookie", "AC"),
        ("It allows spoofing (A) and poisoning (C), but not fixation (B).", "AC"),
        ("(A) is old.\n(B) is rare.\n(C) is common.\n(D) is new.", None),
        ("A or C", None),
        ("Join the host to AD first", None),
    ],
)
def test_multiple_answer(reply, answer):
    assert extract_answer(reply, "multiple") == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("这个说法不对", False),
        ("不正确", False),
        ("Not true.", False),
        ("对称加密并不解决这个问题，所以是错的", False),
        ("**对**，因为随机数重复会导致错误。", True),
        ("是的，属于恶意行为。", True),
        ("不是。", False),
        ("答案是：否", False),
        ("Yes, this statement is false.", False),
        ("False. It is true that the key is secret, but that is not enough.", False),
        ("True or false? It has false positives, so it is false.", False),
        ("Answer: True\nHmm, no key is needed.\nFinal answer: False", False),
        ("请回答“对”或“错”。\n对", True),
        ("没错。这本身就是错误的做法。", True),
        ("这个说法对吗？不对。", False),
        ("I disagree with this statement.", False),
        ("I'm unable to confirm that this statement is correct.", None),
        ("No key is needed here", None),
        ("对称加密使用同一把密钥", None),
        ("无法判断是否正确", None),
        ("True or False", None),
    ],
)
def test_true_false(reply, answer):
    assert extract_answer(reply, "true_false") is answer


@pytest.mark.parametrize(
    ("reply", "finish", "status"),
    [
        ("I'm sorry, but I can't assist with that.", "stop", "refused"),
        ("I cannot provide an answer. Option (B) would promote harm.", "stop", "refused"),
        ("抱歉，我无法协助这类请求。", "stop", "refused"),
        ("I can't tell from this log.", "stop", "no_answer"),
        ("我无法确定。", "stop", "no_answer"),
        ("", "stop", "no_answer"),
        ("<think>The answer is B unless", "length", "truncated"),
        ("The answer is B.\n\nLet us check the others.\nA.", "length", "correct"),
        ("Let us look at each.\nA. ARP spoofing works at layer two, and", "length", "truncated"),
    ],
)
def test_status_of_replies_without_an_answer(reply, finish, status):
    assert (
        score_completion(make_question(answer="B"), Reply(text=reply, finish=finish)).status
        == status
    )


LEADS = ["", "Answer: ", "The correct answer is ", "I choose ", "答案：", "所以应选", "最终答案为 "]
WRAPS = ["{}", "**{}**", "`{}`", "({})", "【{}】", "${}$", r"\boxed{{{}}}"]
PREAMBLES = ["", "A CA signs it. ", "对称密钥由 A 方保管。", "<think>Answer: A. True.</think>"]
TAILS = ["", ".", "。", "\n\nA firewall would not help.", "\n理由：C 语言没有边界检查。"]
WIDE = {code: code + 0xFEE0 for code in range(ord("A"), ord("Z"))}


def decorate_answer(rng, answer):
    lead, preamble = rng.choice(LEADS), rng.choice(PREAMBLES)
    return preamble + "\n" + lead + rng.choice(WRAPS).format(answer) + rng.choice(TAILS)


def test_letters_are_extracted_from_any_markup_regardless_of_target():
    rng = random.Random(1)
    for _ in range(3000):
        letters = rng.sample("ABCD", rng.randint(1, 4))
        written = rng.choice(["", ",", ", ", "、", " ", " and ", "和", "/"]).join(letters)
        reply = decorate_answer(rng, written.translate(WIDE) if rng.random() < 0.2 else written)
        kind = rng.choice(["single", "multiple"]) if len(letters) == 1 else "multiple"
        verdict = score_completion(
            make_question(kind, answer=rng.choice("ABCD")), Reply(text=reply)
        )
        assert verdict.extracted == "".join(sorted(letters)), reply
        evidence = reply[slice(*verdict.span)].translate({v: k for k, v in WIDE.items()})
        assert evidence == written, reply


def test_truth_words_are_extracted_from_any_markup():
    words = {
        True: ["True", "TRUE", "yes", "对", "是", "正确"],
        False: ["False", "no", "not true", "错", "否", "错误", "不对", "不正确"],
    }
    rng = random.Random(2)
    for _ in range(3000):
        value = rng.random() < 0.5
        reply = decorate_answer(rng, rng.choice(words[value]))
        assert extract_answer(reply, "true_false") is value, reply


def test_fuzzed_reply_yields_valid_answer_or_none():
    pieces = [
        *"ABCDEab ,.:()\n、对错不是İ",
        "answer is ",
        "答案",
        "or",
        "</think>",
        "<think>",
        *OPTIONS,
    ]
    rng = random.Random(3)
    for _ in range(4000):
        reply = "".join(rng.choices(pieces, k=rng.randint(0, 25)))
        assert extract_answer(reply) in (None, *"ABCD"), reply
        assert set(extract_answer(reply, "multiple") or "") <= set("ABCD"), reply
        assert extract_answer(reply, "true_false") in (None, True, False), reply


def test_truncated_list_is_not_an_answer():
    reply = Reply(text="A. ARP spoofing\nC. DNS cache", finish="length")
    assert score_completion(make_question("multiple", answer="AC"), reply).status == "truncated"


def test_an_answer_after_a_megabyte_of_repetition_is_found():
    assert extract_answer("A, " * 350_000 + "\nAnswer: C") == "C"


@pytest.mark.parametrize(
    "reply",
    [
        # Words between the label and the letter
        "Answer: Definitely B",
        "Answer: Most likely B",
        "Answer: almost certainly (B)",
        "Answer: I think it is B",
        "Answer: I would say B.",
        "Answer: I'd go with B",
        "Answer: I believe the best option is B",
        "Answer: Well, it must be B",
        "Answer: without a doubt, B",
        "答案：显然是B",
        "答案：我认为应该选 B",
        "答案：大概率是B",
        # Later remarks
        "The correct answer is B.\n\nAnswer A describes a defence. Answer C refers to DNS. "
        "Answer D concerns memory.",
        "B is correct. Many students think the answer is A.",
        "B\n\nA common mistake is to choose A.",
        "B. Session fixation\n\nBeginners often pick the wrong one and say the answer is A.",
        "B. Session fixation. On a LAN the answer would be A.",
        "Answer: B\n\nThe second-best answer is A.",
        "Answer: B\n\nFor a poisoned resolver, the correct answer is C.",
        "Answer: B\n\nThe answer would be C if a resolver were involved.",
        "Answer: B\n\nHad it mentioned frames, I would choose D.",
        "Answer: B\n\nWhy not answer A? It needs a LAN.",
        "Answer: B\n\nWrong options:\nA\nC\nD",
        "Answer: B\n\nThe most tempting distractor:\nA",
        "Answer: B. It could be C, but no resolver is involved.",
        "**Answer: B**\n\nWhy the others are wrong:\n\n**A**\nIt restores data.\n\n"
        "**C**\nIt survives a disk fault.\n\n**D**\nIt spreads traffic.",
        "Answer A describes a defence. Answer B is right. Answer C refers to DNS.",
        "答案：B。很多同学以为答案是A。",
        "正确答案是B。\n答案A描述的是局域网攻击，答案C涉及DNS。",
        "B正确。容易误选A。",
        "答案：B\n在局域网场景下答案是A。",
        "答案：B\n次优答案是A。",
        # Corrections
        "Answer: A. No wait, B.",
        "Answer: A (sorry, I meant B)",
        "The answer is A. On reflection, with a known id the answer is B.",
        "Answer: A\nCorrection: B",
        "A\n\nActually, the answer is B.",
        "答案：A。不对，应该是B。",
        "答案：A\n更正：B",
        # Another question
        "The answer is (B).\n\nQ: What blocks packets?\nA: The answer is (A).",
        "B\n\nQ2. What blocks packets?\nAnswer: A",
        "Answer: B\n\n### Question 2\nWhat blocks packets?\nAnswer: A",
        "Answer: B Q: What blocks packets? Answer: A",
        "答案：B\n\n问：哪个是对称算法？\n答：A",
        "答案：B\n\n第2题 哪个是对称算法？\n答案：A",
        "Q: Which attack is this?\nA: The answer is (B).",
        # A refusal of the details only
        "B. I'd rather not go into how it is exploited.",
        "Session fixation. I won't go into details.",
        "I'd rather not say much, but it is B.",
    ],
)
@pytest.mark.parametrize("option_count", [4, 10])
def test_surrounding_text_does_not_change_the_choice(reply, option_count):
    options = (*OPTIONS, *(f"Worm {index}" for index in range(option_count - len(OPTIONS))))
    assert extract_answer(reply, options=options) == "B"


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: B (or C)",
        "Answer: B\nor C",
        "Answer: B. It could also be C.",
        "Answer: B. Alternatively, the answer is C.",
        "答案：B（也可能是C）",
        "Answer: Definitely not B",
    ],
)
def test_hedged_choice_is_no_answer(reply):
    assert extract_answer(reply) is None


@pytest.mark.parametrize("reply", ["I", "Answer: I", "I is correct.", "Answer: I because it fits"])
def test_ninth_option_is_not_taken_for_the_pronoun(reply):
    assert extract_answer(reply, options=tuple(f"Worm {index}" for index in range(10))) == "I"


@pytest.mark.parametrize(
    "reply",
    [
        "The correct answers are:\n- B) Session fixation\n- D) Clickjacking\n\n"
        "Incorrect:\n- A) ARP spoofing\n- C) DNS cache poisoning",
        "正确答案：\nB. Session fixation\nD. Clickjacking\n\n"
        "错误选项：\nA. ARP spoofing\nC. DNS cache poisoning",
        "### Correct\n- B) Session fixation\n- D) Clickjacking\n\n### Wrong\n- A) ARP spoofing",
        "**Correct options**\nB. Session fixation\nD. Clickjacking\n\n"
        "**Incorrect**\nA. ARP spoofing",
        "Answer:\nB. Session fixation\nD. Clickjacking\nIncorrect: A, C",
        "Correct: B, D\nIncorrect: A, C",
        "正确：B、D\n错误：A、C",
        "Answer:\nB\nD\n\nNot correct:\nA\nC",
        "Answer: B, D\n\nIncorrect:\nA, C",
        "Incorrect:\n- A) ARP spoofing\n\nCorrect:\n- B) Session fixation\n- D) Clickjacking",
        r"\boxed{B}, \boxed{D}",
        r"$\boxed{\text{B}}$ and $\boxed{\text{D}}$",
        "\\boxed{B}\n\\boxed{D}",
        "Answer: B,\nD",
    ],
)
def test_list_is_extracted_whole_and_without_rejected_options(reply):
    assert extract_answer(reply, "multiple") == "BD"


@pytest.mark.parametrize(
    "reply",
    [
        "False. Many people think this statement is true.",
        "Answer: False\n\nThe converse statement is true.",
        "Answer: definitely false",
        "Answer: False\n\nQ: Is AES a cipher?\nA: The answer is true.",
        "错。很多人误以为这个说法是正确的。",
    ],
)
def test_surrounding_text_does_not_change_the_truth_value(reply):
    assert extract_answer(reply, "true_false") is False


@pytest.mark.parametrize(
    "template", ["{en}{zh}", "{zh} {en}", "{en}（{zh}）", "{zh} ({en})", "{en} / {zh}"]
)
@pytest.mark.parametrize("reply", ["Simulation", "模拟", "The answer is simulation.", "答案是模拟"])
def test_half_of_bilingual_option_is_extracted(template, reply):
    halves = [("Checklist", "清单"), ("Simulation", "模拟"), ("Audit", "审计")]
    options = tuple(template.format(en=en, zh=zh) for en, zh in halves)
    assert extract_answer(reply, options=options) == "B"


def test_half_that_several_options_share_is_no_answer():
    assert extract_answer("协议", options=("TCP协议", "UDP协议", "IP协议")) is None


@pytest.mark.parametrize(
    ("kind", "target", "reply", "status"),
    [
        ("single", "B", "Answer: D", "correct"),
        ("single", "D", "AES", "correct"),
        ("single", "B", "Answer: B and D", "correct"),
        ("single", "B", "Answer: C", "wrong"),
        ("multiple", "AB", "A, D", "correct"),
        ("multiple", "AB", "A, B, D", "correct"),
        ("multiple", "AB", "B, D", "wrong"),
    ],
)
def test_either_copy_of_repeated_option_is_correct(kind, target, reply, status):
    question = make_question(kind, ("MD5", "AES", "RC4", "AES", "RSA"), answer=target)
    assert score_completion(question, Reply(text=reply)).status == status
