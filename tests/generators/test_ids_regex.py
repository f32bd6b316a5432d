import re
from ipaddress import ip_address, ip_network
from urllib.parse import unquote

import re2

from cseval import Reply
from cseval.scorers.rule_based import score_completion
from tests.support.generated_questions import extract_code_blocks, generate_instances

NAME = "ids-regex"


def parse_conditions(question):
    """For each field: a Python predicate, and a regex independent of the solution."""
    conditions = {}
    for line in re.findall("^- (.*)", question.question, re.M):
        words = re.findall("`(.*?)`", line)
        numbers = [int(n) for n in re.findall(r"(?<= )\d+\b", line)]
        if re.match("the method|方法", line):
            conditions["method"] = words.__contains__, f"({'|'.join(words)})"
        elif re.match("the path|路径", line):
            conditions["path"] = build_path_condition(*words)
        elif re.match("the status|状态码", line):
            conditions["status"] = build_status_condition(line[-3:])
        elif re.match("the client|客户端", line):
            conditions["client"] = build_client_condition(ip_network(line.split()[-1]))
        else:
            conditions["query"] = build_query_condition(
                words[0], *build_value_condition(words[2:], numbers)
            )
    return conditions


def build_path_condition(start, end):
    return lambda path: path.startswith(start) and path.endswith(end), f"{start}[^? ]*\\{end}"


def build_status_condition(extra_status):
    return lambda status: status[0] == "2" or status == extra_status, f"({extra_status}|2..)"


def build_client_condition(network):
    first, last = network[0].packed[1], network[-1].packed[1]
    octets = "|".join(map(str, [*range(first), *range(last + 1, 256)]))
    return lambda client: ip_address(client) not in network, f"10[.]({octets})[.][0-9.]+"


def build_value_condition(words, numbers):
    if not words:
        min_length, max_length = numbers
        return (
            lambda value: (
                min_length <= len(value) <= max_length and not value.strip("0123456789abcdef")
            ),
            rf"[a-f\d]{{{min_length}}}" + r"[a-f\d]?" * (max_length - min_length),
        )
    if words == ["../"]:
        steps = "(%2e|[.])(%2e|[.])(%2f|/)" * numbers[0]
        return lambda value: "../" * numbers[0] in unquote(value), f"[^& ]*?(?i:{steps})[^& ]*"
    first, second, *spaces = words

    def is_injected(value):
        for space in spaces:
            value = value.replace(space, " ")
        return f"{first} {second}" in " ".join(value.lower().split())

    gap = "|".join(map(re.escape, spaces))
    return is_injected, f"[^& ]*?(?i:{first}({gap})({gap})*{second})[^& ]*"


def build_query_condition(name, predicate, regex):
    def matches_query(query):
        pairs = (pair.partition("=") for pair in query.split("&"))
        return any(key == name and predicate(value) for key, _, value in pairs)

    return matches_query, f"([^& ]*&)*{name}={regex}(&[^& ]*)*"


def is_flagged(conditions, line):
    client, _, _, _, _, method, target, _, status, *_ = line.split()
    path, _, query = target.partition("?")
    row = {"client": client, "method": method[1:], "path": path, "query": query, "status": status}
    return all(predicate(row[field]) for field, (predicate, _) in conditions.items())


def build_reference_regex(conditions):
    parts = dict.fromkeys(["client", "method", "path", "status"], "[^ ?]+")
    parts |= {field: regex for field, (_, regex) in conditions.items()}
    return '^{client} [^"]+"{method} {path}[?]{query} HTTP/..." {status} '.format(**parts)


def score_status(question, regex):
    return score_completion(question, Reply(text=f"```\n{regex}\n```")).status


def test_hidden_cases_match_reference_solver():
    for question in generate_instances(NAME):
        conditions, target = parse_conditions(question), question.answer
        assert all(
            is_flagged(conditions, line)
            for line in target["match"] + extract_code_blocks(question)[0]
        )
        assert not any(is_flagged(conditions, line) for line in target["ignore"])


def test_solution_classifies_hidden_cases():
    for question in generate_instances(NAME)[::2]:
        target = question.answer
        search = re2.compile(target["solution"]).search
        assert all(map(search, target["match"])) and not any(map(search, target["ignore"]))


def test_reference_regex_passes_and_shortcuts_fail():
    for question in generate_instances(NAME)[:90:5]:
        conditions = parse_conditions(question)
        assert score_status(question, build_reference_regex(conditions)) == "correct"
        ((sample,),) = extract_code_blocks(question)
        shortcuts = [".*", re2.escape(sample), re2.escape(sample.split()[6])]
        for field in conditions:
            shortcuts.append(build_reference_regex(conditions | {field: (None, "[^ ]*")}))
        assert {score_status(question, regex) for regex in shortcuts} == {"wrong"}
