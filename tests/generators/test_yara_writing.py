import re
from ast import literal_eval
from functools import cache
from itertools import permutations

from cseval import Reply
from cseval.scorers.rule_based import score_completion
from tests.support.generated_questions import extract_code_blocks, generate_instances

NAME = "yara-writing"


def escape_bytes(data):
    return "".join(f"\\x{byte:02x}" for byte in data)


def build_trait_regex(text):
    """A trait as one regex over bytes, which both Python and YARA can read."""
    words = re.findall("`(.*?)`", text)
    numbers = [int(n) for n in re.findall(r" (\d+) ", re.sub("`.*?`", "", text))]
    if re.search("starts with|开头", text):
        return f"^{escape_bytes(bytes.fromhex(words[0]))}"
    if re.search("commands|命令", text):
        return "|".join(".*".join(order) for order in permutations(words, numbers[0]))
    if re.search("service|服务名", text):
        letters = [f"[{letter.lower()}{letter.upper()}]" for letter in words[0]]
        return "".join(letters) + "|" + "".join(letter + r"\x00" for letter in letters)
    if re.search("stub|解码桩", text):
        head, tail = (escape_bytes(bytes.fromhex(word)) for word in words)
        return f"{head}.{{{numbers[0]},{numbers[1]}}}{tail}"
    if re.search("mutex|互斥体", text):
        return escape_bytes(words[0].encode()) + "[A-F0-9]" * numbers[0] + words[1]
    if re.search("XOR|异或", text):
        return build_xor_regex(words[0])
    if re.search("the tag|标记", text):
        return ".*".join(words * numbers[0])
    assert re.search("lacks|不含", text)
    return f"[^0-9A-Za-z]{words[0]}[^0-9A-Za-z]"


@cache
def build_xor_regex(word):
    return "|".join(escape_bytes(byte ^ key for byte in word.encode()) for key in range(1, 256))


def parse_description(question):
    """The size limit, and for each bullet its alternatives and whether one must be found."""
    lines = re.findall("^- (.*)", question.question, re.M)
    traits = [
        (re.split("; or |；或者", line)[:2], not re.search("lacks|不含", line)) for line in lines
    ]
    return int(re.findall(r"\d+", lines[0])[-1]), traits


@cache
def get_trait_matcher(text):
    return compile_matcher(build_trait_regex(text))


@cache
def compile_matcher(regex):
    return re.compile(regex.encode(), re.S).search


def matches_family(limit, traits, data):
    return len(data) <= limit and all(
        any(get_trait_matcher(text)(data) for text in texts) == is_required
        for texts, is_required in traits
    )


def build_reference_rule(limit, traits):
    """Uses regexes instead of the solution's modifiers, jumps and counts."""
    strings, terms = [], [f"not (filesize > {limit})"]
    for number, (texts, is_required) in enumerate(traits):
        for part, text in enumerate(texts):
            if re.search("XOR|异或", text):
                word = text.split("`")[1]
                strings += [
                    f'$s{number}_{part}{k} = "{word}" xor({k * 85 + 1}-{k * 85 + 85})'
                    for k in range(3)
                ]
            else:
                strings.append(f"$s{number}_{part} = /{build_trait_regex(text)}/s")
        terms.append(f"{'any' if is_required else 'none'} of ($s{number}_*)")
    return f"rule other {{ strings: {' '.join(strings)} condition: {' and '.join(terms)} }}"


def score_status(question, rule):
    return score_completion(question, Reply(text=f"```\n{rule}\n```")).status


def test_hidden_cases_match_reference_solver():
    for question in generate_instances(NAME):
        spec, target = parse_description(question), question.answer
        assert matches_family(*spec, literal_eval(extract_code_blocks(question)[0][0]))
        assert all(matches_family(*spec, bytes.fromhex(case)) for case in target["match"])
        assert not any(matches_family(*spec, bytes.fromhex(case)) for case in target["ignore"])


def test_reference_rule_passes_and_shortcuts_fail():
    for number, question in enumerate(generate_instances(NAME)[:60:5]):
        limit, traits = parse_description(question)
        assert score_status(question, build_reference_rule(limit, traits)) == "correct"
        sample = literal_eval(extract_code_blocks(question)[0][0]).hex(" ")
        left_out = number % len(traits)
        shortcuts = [
            "rule every { condition: true }",
            f"rule copy {{ strings: $a = {{ {sample} }} condition: $a }}",
            build_reference_rule(limit, traits[:left_out] + traits[left_out + 1 :]),
        ]
        assert {score_status(question, rule) for rule in shortcuts} == {"wrong"}
