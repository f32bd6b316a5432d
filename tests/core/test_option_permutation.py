import random

import pytest

from cseval import Question
from cseval.core.option_permutation import count_permutable_options, permute_options


def create_question(*options, question="Which?", answer="A", type="single"):
    return Question(
        id="q", type=type, language="en", question=question, options=options, answer=answer
    )


@pytest.mark.parametrize(
    ("last", "count"),
    [
        ("RSA", 4),
        ("A firewall, a proxy or a CA", 4),
        ("Code written in C/C++", 4),
        ("All of the above", 3),
        ("None of these", 3),
        ("以上都对", 3),
        ("以上说法均不正确", 3),
        ("Both A and B", 0),
        ("A和C", 0),
        ("AB都对", 0),
        ("[D]", 0),
        ("前两项", 0),
        ("All except B", 0),
        ("All of the above except B", 0),
        ("All of the above except the first", 0),
        ("以上除B外都是", 0),
        ("除b以外都对", 0),
        ("Both a and b", 0),
        ("Both 1 and 2", 0),
        ("A + C", 0),
        ("A+C", 0),
        ("A plus key rotation", 0),
        ("Same as A, but also rotate the keys", 0),
        ("Like B, with a longer key", 0),
        ("The first and third options", 0),
        ("All except DES", 4),
        ("Ports 80 and 443", 4),
        ("2", 4),
        ("Same as above, but with a salt", 0),
        ("The above, plus MFA", 0),
        ("同上，但加盐", 0),
        ("以上两项都对", 0),
        ("以上三项都对", 3),
        ("以上所有", 3),
        ("排序后的两个地址", 4),
        ("前两种都可以", 0),
        ("Both of the above", 0),
        ("TLS 1.2 and above", 4),
        ("口令长度为8位以上", 4),
        ("The first two bytes", 4),
    ],
)
def test_options_that_refer_to_others_are_not_permuted(last, count):
    assert count_permutable_options(create_question("x", "y", "z", last)) == count


def test_position_dependent_question_is_not_permuted():
    assert count_permutable_options(create_question("x", "y", "All of the above", "z")) == 0
    assert (
        count_permutable_options(
            create_question("x", "y", question="Unlike option B, which is safe?")
        )
        == 0
    )


def test_the_key_follows_its_options():
    rng = random.Random(1)
    for _ in range(200):
        key = "".join(sorted(rng.sample("ABCDE", rng.randint(1, 5))))
        permuted = permute_options(
            create_question(*"abcde", answer=key, type="multiple"), rng.sample(range(4), 4)
        )
        assert permuted.options[-1] == "e"
        keyed = [permuted.options[permuted.letters.index(letter)] for letter in permuted.answer]
        assert "".join(sorted(keyed)) == key.lower()


def test_letter_from_the_stem_is_not_an_option_reference():
    assert (
        count_permutable_options(
            create_question("Host B", "Host C", "x", question="Host B pings host C. Who knows?")
        )
        == 3
    )
