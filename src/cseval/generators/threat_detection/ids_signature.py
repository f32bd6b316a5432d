"""Which requests raise a Suricata alert: buffers, decoding, search windows and pass rules."""

from random import Random
from typing import NamedTuple
from urllib.parse import unquote

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block, join_sentences
from cseval.generators.multiple_answer import Case, build_answer, sample_four_cases
from cseval.generators.types import BilingualText, GeneratedQuestion, Generator


class Probe(NamedTuple):
    """Two attack keywords in a query string, and the fillers that may separate them."""

    message: str
    lead: str
    first: str
    fillers: tuple[str, ...]
    second: str


_PROBES = [
    Probe("SQL injection", "id=1%20", "union", ("%20", "/**/", "%09", "%20all%20"), "select"),
    Probe("XSS probe", "q=%3C", "img", ("%20", "/", "%09", "%20src=x%20"), "onerror"),
    Probe("Path traversal", "", "file=", ("../", "..%2f", "/", "etc/"), "passwd"),
    Probe("Command injection", "host=x%3B", "cat", ("%20", "%09", "%20/etc/"), "hosts"),
]
_DIRECTORIES = ["admin", "portal", "shop", "report", "files", "search", "cms", "billing"]
_PAGES = ["view", "list", "item", "get", "run", "show", "find", "load"]
_SCANNERS = ["Nessus", "OpenVAS", "Qualys", "Nuclei"]


class Content(NamedTuple):
    buffer: str
    text: str
    nocase: bool = False
    negated: bool = False
    relative: bool = False
    # offset and depth or, if relative, distance and within. A span of 0 is unlimited.
    skip: int = 0
    span: int = 0

    def find_match_ends(self, data: str, previous: list[int]) -> list[int]:
        """The end offsets of its matches in `data`, given those of the previous content."""
        text = self.text
        if self.nocase:
            data, text = data.lower(), text.lower()
        match_ends = []
        for base in previous if self.relative else [0]:
            start = base + self.skip
            stop = start + self.span if self.span else len(data)
            while (start := data.find(text, start, stop) + 1) > 0:
                match_ends.append(start - 1 + len(text))
        return match_ends

    def format_keywords(self) -> str:
        skip, span = ("distance", "within") if self.relative else ("offset", "depth")
        return (
            f'content:{"!" * self.negated}"{self.text}";'
            + " nocase;" * self.nocase
            + f" {skip}:{self.skip};" * (self.relative or self.skip > 0)
            + f" {span}:{self.span};" * (self.span > 0)
        )


def _format_rule(action: str, message: str, contents: list[Content], sid: int) -> str:
    words, buffer = [], ""
    for content in contents:
        words += [f"{content.buffer};"] * (content.buffer != buffer) + [content.format_keywords()]
        buffer = content.buffer
    return f'{action} http any any -> any any (msg:"{message}"; {" ".join(words)} sid:{sid};)'


def _find_failing_content(contents: list[Content], buffers: dict[str, str]) -> Content | None:
    ends: list[int] = []
    for content in contents:
        ends = content.find_match_ends(buffers[content.buffer], ends)
        if bool(ends) == content.negated:
            return content
    return None


def _sample_alert_contents(
    rng: Random, difficulty: Difficulty, probe: Probe, directory: str
) -> list[Content]:
    is_easy = difficulty == "easy"
    uri = "http.uri.raw" if not is_easy and rng.random() < 0.25 else "http.uri"
    skip, slack = (3, rng.choice([1, 2])) if difficulty == "hard" else (0, rng.choice([0, 3]))
    distance = 0 if is_easy else rng.choice([0, 1, 2] if difficulty == "hard" else [0, 1])
    within = 0 if is_easy else len(probe.second) + rng.randrange(5, 11)
    return [
        *[Content("http.method", "GET")] * (rng.random() < 0.4),
        Content("http.uri", f"/{directory}/", skip=skip, span=len(directory) + 2 + slack),
        Content(uri, probe.first, rng.random() < 0.6),
        Content(uri, probe.second, rng.random() < 0.6, relative=True, skip=distance, span=within),
    ]


def _obfuscate_word(rng: Random, word: str, difficulty: Difficulty) -> str:
    random_value = rng.random()
    if random_value < 0.2:
        return rng.choice([word.upper(), word.title()])
    if random_value < 0.5:
        index = rng.randrange(3)
        percent = "%25" if difficulty != "easy" and random_value < 0.27 else "%"
        return f"{word[:index]}{percent}{ord(word[index]):x}{word[index + 1 :]}"
    return word


def _sample_request_target(
    rng: Random, difficulty: Difficulty, probe: Probe, directory: str
) -> str:
    is_hard = difficulty == "hard"
    prefix = rng.choice(["/v1", "/v2", "/en", "/api", "/beta"] if is_hard else [""] * 5 + ["/v1"])
    gap = "".join(rng.choices(probe.fillers, k=rng.randrange(1, 4)))
    first, second = (_obfuscate_word(rng, word, difficulty) for word in (probe.first, probe.second))
    # An earlier occurrence tests backtracking and the order of contents.
    early = rng.choice(["", "", f"x={probe.second}&", f"x={probe.first}&"])
    return f"{prefix}/{directory}/{rng.choice(_PAGES)}?{early}{probe.lead}{first}{gap}{second}"


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    probe, directory, scanner = rng.choice(_PROBES), rng.choice(_DIRECTORIES), rng.choice(_SCANNERS)
    alert = _sample_alert_contents(rng, difficulty, probe, directory)
    trusted = Content("http.user_agent", scanner, rng.random() < 0.5, span=len(scanner))
    agents = ["curl/8.5", "Mozilla/5.0", f"{scanner}/9", f"{scanner.lower()}/9", f"Go ({scanner})"]
    exempt = []
    if difficulty == "medium":
        alert.append(trusted._replace(negated=True))
    elif difficulty == "hard":
        substring = rng.choice(["/v", "%6", "%7"])
        exempt = [trusted, Content("http.uri.raw", substring, negated=substring != "/v")]
        agents = agents[2:]

    def sample_request() -> Case:
        # Bias toward alert matches, so that the pass rule decides more requests.
        for _ in range(4 if exempt else 1):
            method, agent = "POST" if rng.random() < 0.15 else "GET", rng.choice(agents)
            target = _sample_request_target(rng, difficulty, probe, directory)
            buffers = {
                "http.method": method,
                "http.uri": unquote(target),
                "http.uri.raw": target,
                "http.user_agent": agent,
            }
            if not (failed := _find_failing_content(alert, buffers)):
                break
        label = f"`{method} {target}`" + f" `User-Agent: {agent}`" * (difficulty != "easy")
        if failed:
            test, data = failed.format_keywords(), repr(buffers[failed.buffer])
            reason = BilingualText(
                f"{label}: `{test}` fails on {failed.buffer}, which is {data}.",
                f"{label}：{failed.buffer} 为 {data}，不满足 `{test}`。",
            )
            return Case(label, False, reason)
        reason = BilingualText(f"{label}: every content holds.", f"{label}：所有 content 均满足。")
        if not exempt:
            return Case(label, True, reason)
        if failed := _find_failing_content(exempt, buffers):
            test = failed.format_keywords()
            passing = BilingualText(
                f"The pass rule fails at `{test}`.", f"pass 规则的 `{test}` 不满足。"
            )
        else:
            passing = BilingualText("But the pass rule matches first.", "但 pass 规则先命中。")
        return Case(label, failed is not None, join_sentences([reason, passing]))

    cases = sample_four_cases(rng, (sample_request() for _ in range(40)))
    sid = rng.randrange(1_000_000, 1_900_000)
    lines = [_format_rule("alert", probe.message, alert, sid)]
    rules = format_code_block(
        lines + [_format_rule("pass", "Own scanner", exempt, sid + 1)] * bool(exempt)
    )
    notes = [BilingualText("http.uri is percent-decoded once.", "http.uri 只做一次百分号解码。")]
    if difficulty != "easy":
        notes.append(
            BilingualText(
                "A match must fit wholly in its depth or within window, which starts after any "
                "offset or distance.",
                "匹配须完整落在 depth 或 within 窗口内，窗口从跳过 offset 或 distance 之后算起。",
            )
        )
    if exempt:
        notes.append(
            BilingualText(
                "The action order is the default, and each request arrives in one packet.",
                "动作优先级为默认设置，每个请求都在一个数据包内到达。",
            )
        )
    note = join_sentences(notes)
    return GeneratedQuestion(
        BilingualText(
            f"Suricata 7 has only this ruleset.{rules}{note.en} Every occurrence of a content is "
            "tried. Which requests, each in its own flow, raise an alert?",
            f"Suricata 7 只加载了以下规则。{rules}{note.zh}content 的每个出现位置都会被尝试。"
            "下列请求各属一条独立的流，哪些会触发告警？",
        ),
        build_answer(cases),
        join_sentences(case.reason for case in cases),
    )


IDS_SIGNATURE = Generator(
    name="ids-signature",
    version=1,
    subcategory="intrusion-detection",
    level="ability",
    skill="reasoning",
    scenario="traffic-analysis",
    topic="Suricata content matching and evasion",
    source="Suricata 7 User Guide: Payload Keywords, HTTP Keywords, Action-order",
    generate_question=_generate_question,
)
