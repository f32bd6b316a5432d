import re

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)


def translate_rule(rule):
    """Each chain of relative contents as one regex: [buffer, regex, negated]."""
    chains = []
    for part in re.split(r" (?=http\.|content:)", rule)[1:]:
        if part.startswith("http."):
            buffer = part.rstrip(";")
            continue
        negated, text = re.match(r'content:(!?)"(.*?)";', part).groups()
        numbers = {name: int(n) for name, n in re.findall(r"(\w+):(\d+);", part)}
        min_offset = numbers.get("offset", numbers.get("distance", 0))
        window = numbers.get("depth", numbers.get("within"))
        max_offset = min_offset + window - len(text) if window else ""
        regex = f".{{{min_offset},{max_offset}}}(?{'i' * ('nocase;' in part)}:{re.escape(text)})"
        if "distance" in numbers:
            chains[-1][1] += regex
        else:
            chains.append([buffer, regex, bool(negated)])
    return chains


def raises_alert(rules, request):
    method, target, agent = re.fullmatch(r"`(\w+) (\S+)`(?: `User-Agent: (.*)`)?", request).groups()
    buffers = {
        "http.method": method,
        "http.uri.raw": target,
        "http.uri": re.sub("%(..)", lambda code: chr(int(code[1], 16)), target),
        "http.user_agent": agent,
    }
    actions = [
        rule.split()[0]
        for rule in rules
        if all(
            bool(re.match(regex, buffers[buffer])) != negated
            for buffer, regex, negated in translate_rule(rule)
        )
    ]
    return actions == ["alert"]


def test_targets_match_reference_solver():
    for question in generate_instances("ids-signature"):
        (rules,) = extract_code_blocks(question)
        assert (
            select_letters(question, lambda request: raises_alert(rules, request))
            == question.answer
        )
