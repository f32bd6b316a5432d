"""Which mail a DLP policy blocks: pattern, checksum, keywords, distinct counts and rule order."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.multiple_answer import Case, build_answer, explain_cases
from cseval.generators.types import BilingualText, GeneratedQuestion, Generator, ResampleError

_INTERNAL_DOMAIN, _PARTNER = "corp.example", "audit.example"
_EXTERNAL_DOMAINS = ["mail.example", f"{_INTERNAL_DOMAIN}.test", f"my{_INTERNAL_DOMAIN}"]
_KEYWORDS = ["account", "acct"]
_PREFIXES = ["account"] * 3 + ["acct"] * 3 + ["account no", "order", "account closed ref"]
_DOUBLED = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9]
# The minimum and maximum count of account numbers in a message.
_NUMBERS = {"easy": (1, 2), "medium": (2, 2), "hard": (3, 4)}
_OUTCOMES = {
    "counts": BilingualText("counts", "计入"),
    "pattern": BilingualText("misses the regex", "不匹配正则"),
    "checksum": BilingualText("fails Luhn", "未通过 Luhn 校验"),
    "keyword": BilingualText("has no keyword near enough", "附近没有关键词"),
    "repeat": BilingualText("is a repeat", "重复"),
    "ignored": BilingualText("is on the ignore list", "在忽略名单中"),
}


class Detector(NamedTuple):
    # How many words before a number may hold a keyword, or 0 if none is needed.
    window: int
    ignored: str | None


class Message(NamedTuple):
    domains: list[str]
    encrypted: bool
    body: str
    # Each number as formatted, and its detection outcome.
    numbers: list[tuple[str, str]]

    def count_matches(self) -> int:
        return sum(outcome == "counts" for _, outcome in self.numbers)


class Rule(NamedTuple):
    action: str
    min_count: int = 0
    domain: str | None = None
    encrypted: bool | None = None

    def matches_message(self, message: Message) -> bool:
        return (
            message.count_matches() >= self.min_count
            and self.encrypted in (None, message.encrypted)
            and all(self.domain in (None, domain) for domain in message.domains)
        )

    def format_line(self) -> str:
        terms = [f"min_distinct: {self.min_count}"] * bool(self.min_count)
        terms += [f"all_recipient_domains_equal: {self.domain}"] * bool(self.domain)
        terms += [f"smime: {str(self.encrypted).lower()}"] * (self.encrypted is not None)
        return f"- {{{', '.join(terms)}, action: {self.action}}}"


def _sample_account_number(rng: Random, valid: bool = True) -> str:
    digits = str(rng.randrange(10**6, 10**7))
    total = sum(_DOUBLED[int(d)] for d in digits[::2]) + sum(map(int, digits[1::2]))
    return digits + str(((0 if valid else rng.randint(1, 9)) - total) % 10)


def _sample_message(rng: Random, difficulty: Difficulty, detector: Detector) -> Message:
    kinds = ["counts"] * 5 + ["checksum"] * 2 + ["pattern"]
    phrases, numbers = [], []
    counted: list[str] = []
    for _ in range(rng.randint(*_NUMBERS[difficulty])):
        outcome = rng.choice(
            kinds + ["repeat"] * 2 * bool(counted) + ["ignored"] * bool(detector.ignored)
        )
        digits = _sample_account_number(rng, outcome != "checksum")
        if outcome == "repeat":
            digits = rng.choice(counted)
        elif outcome == "ignored" and detector.ignored:
            digits = detector.ignored
        forms = [digits, f"{digits[:4]}-{digits[4:]}"]
        if outcome == "pattern":
            forms = [f"{digits[:4]}.{digits[4:]}", f"ID{digits}", f"{digits}_old", f"0{digits}"]
        formatted, prefix = (
            rng.choice(forms),
            rng.choice(_PREFIXES if detector.window else _KEYWORDS),
        )
        has_keyword = not detector.window or any(
            w in _KEYWORDS for w in prefix.split()[-detector.window :]
        )
        if outcome == "counts" and not has_keyword:
            outcome = "keyword"
        if outcome == "counts":
            counted.append(digits)
        phrases.append(f"{prefix} {formatted}")
        numbers.append((formatted, outcome))
    pool = [_INTERNAL_DOMAIN, *_EXTERNAL_DOMAINS, *[_PARTNER] * (2 if difficulty == "hard" else 0)]
    domains = [rng.choice(pool)]
    if difficulty != "easy" and rng.random() < 0.25:
        domains.insert(0, _INTERNAL_DOMAIN)
    return Message(domains, rng.random() < 0.5, ", ".join(phrases), numbers)


def _sample_rules(rng: Random, difficulty: Difficulty) -> list[Rule]:
    inside = Rule("allow", domain=_INTERNAL_DOMAIN)
    if difficulty != "hard":
        return [inside, Rule("block", 1 if difficulty == "easy" else rng.choice([1, 2]))]
    rules = [
        inside,
        Rule("allow", domain=_PARTNER, encrypted=rng.choice([True, None])),
        Rule("block", rng.choice([2, 3])),
        Rule("block", rng.choice([1, 2]), encrypted=False),
        Rule("log", rng.choice([1, 2])),
    ]
    return rng.sample(rules, len(rules))


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    is_hard = difficulty == "hard"
    detector = Detector(
        0 if difficulty == "easy" else rng.choice([1, 2]),
        _sample_account_number(rng) if is_hard else None,
    )
    rules = _sample_rules(rng, difficulty)
    lines, cases = [], []
    for number in sorted(rng.sample(range(10, 100), 4)):
        message, name = _sample_message(rng, difficulty, detector), f"m{number}"
        rule_number, action = next(
            (
                (n, r.action)
                for n, r in enumerate(rules, 1)
                if r.action != "log" and r.matches_message(message)
            ),
            (0, "allow"),
        )
        users = rng.sample(["li", "ann", "bo", "sam"], len(message.domains))
        to = ",".join(map("@".join, zip(users, message.domains, strict=True)))
        smime = f" smime={str(message.encrypted).lower()}" * is_hard
        lines.append(f'{name} to={to}{smime} "{message.body}"')
        decided_by = BilingualText("default", "默认")
        if rule_number:
            decided_by = BilingualText(f"rule {rule_number}", f"按第 {rule_number} 条规则")
        reason = BilingualText(
            f"{', '.join(f'{n} {_OUTCOMES[o].en}' for n, o in message.numbers)}; "
            f"count {message.count_matches()}; {action} by {decided_by.en}",
            f"{'，'.join(f'{n} {_OUTCOMES[o].zh}' for n, o in message.numbers)}；"
            f"计数为 {message.count_matches()}；{decided_by.zh} {action}",
        )
        cases.append(Case(name, action == "block", reason))
    if all(case.is_correct for case in cases) and rng.random() < 0.5:
        raise ResampleError

    policy = [r"regex: '\b\d{4}-?\d{4}\b'", "checksum: luhn"]
    if detector.window:
        terms = f"any: [{', '.join(_KEYWORDS)}], within_words_before: {detector.window}"
        policy.append(f"require_keyword: {{{terms}}}")
    if detector.ignored:
        policy.append(f"ignore: [{detector.ignored}]")
    code_block = format_code_block([*policy, "rules:", *(rule.format_line() for rule in rules)])
    mail = format_code_block(lines)
    words = BilingualText("", "")
    if detector.window:
        words = BilingualText(
            " Words are split at spaces, and numbers are words too.",
            "单词以空格分隔，数字也算单词。",
        )
    return GeneratedQuestion(
        BilingualText(
            "A DLP gateway reads each decrypted mail body and counts the distinct account numbers "
            "that pass every check, ignoring hyphens once matched. The first allow or block rule "
            f"whose conditions all hold decides; the default is allow.{words.en}{code_block}"
            f"Which of these messages are blocked?{mail}",
            "DLP 网关读取解密后的邮件正文，统计通过全部检查的不同账号个数（匹配后忽略连字符）。"
            f"第一条满足全部条件的 allow 或 block 规则生效，默认放行。{words.zh}{code_block}"
            f"下列哪些邮件会被拦截？{mail}",
        ),
        build_answer(cases),
        explain_cases(cases),
    )


DLP_POLICY = Generator(
    name="dlp-policy",
    version=1,
    subcategory="data-loss-prevention",
    level="application",
    skill="reasoning",
    topic="Content inspection rules",
    source="ISO/IEC 7812-1, annex B (the Luhn check); the policy as stated",
    generate_question=_generate_question,
)
