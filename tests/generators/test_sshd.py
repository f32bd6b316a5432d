import re
from socket import inet_aton

from tests.support.generated_questions import extract_code_blocks, generate_instances

FACTS = {"User": "user", "Group": "groups", "Address": "addr", "LocalPort": "lport"}


def matches_pattern(pattern, value):
    if "/" in pattern:
        network, size = pattern.split("/")
        difference = int.from_bytes(inet_aton(network)) ^ int.from_bytes(inet_aton(value))
        return difference.bit_length() <= 32 - int(size)
    return re.fullmatch(pattern.replace("?", ".").replace("*", ".*"), value)


def matches_criteria(words, connection):
    for criterion, patterns in zip(words[::2], words[1::2], strict=True):
        has_match = False
        for value in connection[FACTS[criterion]].split(","):
            for pattern in patterns.split(","):
                if pattern[0] == "!" and matches_pattern(pattern[1:], value):
                    return False
                has_match = has_match or (pattern[0] != "!" and matches_pattern(pattern, value))
        if not has_match:
            return False
    return True


def compute_effective_settings(question):
    """Two passes, as in sshd: one for the global values and one for the connection."""
    main, *others = extract_code_blocks(question)
    files = dict(zip(re.findall(r"d/([\w-]+\.conf):", question.question), others, strict=True))
    connection = dict(re.findall(r"(\w+)=([\w.,]+)", question.question))
    global_settings, match_settings = {}, {}
    target = global_settings
    while main:
        keyword, *words = main.pop(0).split()
        if keyword == "Include":
            main[:0] = [line for name in sorted(files) for line in files[name]]
        elif keyword == "Match":
            target = match_settings if matches_criteria(words, connection) else {}
        else:
            target.setdefault(keyword, words[0])
    return global_settings | match_settings


def test_targets_match_reference_solver():
    for question in generate_instances("sshd-effective"):
        settings = compute_effective_settings(question)
        assert {field: settings[field] for field in question.fields} == question.answer
