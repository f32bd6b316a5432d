import re

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)


def passes_luhn_check(digits):
    spread = "".join(str(int(d) * (1 + index % 2)) for index, d in enumerate(reversed(digits)))
    return sum(map(int, spread)) % 10 == 0


def find_accounts(settings, body):
    accounts = set()
    for match in re.finditer(settings["regex"].strip("'"), body):
        if "require_keyword" in settings:
            words, window = re.search(r"\[(.*)\].*(\d)", settings["require_keyword"]).groups()
            if not set(words.split(", ")) & set(body[: match.start()].split()[-int(window) :]):
                continue
        accounts.add(match[0].replace("-", ""))
    return set(filter(passes_luhn_check, accounts)) - set(
        re.findall(r"\d+", settings.get("ignore", ""))
    )


def is_blocked(policy, line):
    split = policy.index("rules:")
    envelope, body, _ = line.split('"')
    count = len(find_accounts(dict(setting.split(": ", 1) for setting in policy[:split]), body))
    tests = {
        "min_distinct": lambda value: count >= int(value),
        "all_recipient_domains_equal": lambda v: set(re.findall(r"@([\w.]+)", envelope)) == {v},
        "smime": lambda value: f"smime={value}" in envelope,
        "action": lambda value: value in ("allow", "block"),
    }
    for rule in policy[split + 1 :]:
        terms = dict(re.findall(r"(\w+): ([\w.]+)", rule))
        if all(tests[name](value) for name, value in terms.items()):
            return terms["action"] == "block"
    return False


def test_targets_match_reference_solver():
    for question in generate_instances("dlp-policy"):
        policy, mail = extract_code_blocks(question)
        verdicts = {line.split()[0]: is_blocked(policy, line) for line in mail}
        assert select_letters(question, verdicts.__getitem__) == question.answer
