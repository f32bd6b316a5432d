"""Write a regex that flags a web attack in an access log, and none of its near misses."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_bullets, format_code_block
from cseval.generators.types import BilingualText, DetectionRule, GeneratedQuestion, Generator

_DIRECTORIES = ["admin", "upload", "portal", "plugins", "static", "reports", "images", "api"]
_PARAMETERS = ["id", "file", "page", "name", "key", "item", "path", "view"]
_METHODS = ["GET", "POST", "PUT", "DELETE"]


class Condition(NamedTuple):
    """A condition on one field of a log line, with matching and near-miss values."""

    description: BilingualText
    regex: str
    positives: list[str]
    negatives: list[str]


def _sample_traversal_condition(rng: Random) -> Condition:
    steps = rng.randrange(2, 5)
    forms = ["../", "..%2f", "%2e%2e/", "%2E%2E%2F", ".%2e/", "%2e.%2F"]
    return Condition(
        BilingualText(
            f"contains {steps} or more `../` in a row, where each character may be "
            "percent-encoded once, in either hex case",
            f"含有连续至少 {steps} 个 `../`，其中每个字符都可能经过一次百分号编码"
            "（十六进制不分大小写）",
        ),
        rf'[^&\s"]*(?:(?:\.|%2[eE]){{2}}(?:/|%2[fF])){{{steps}}}[^&\s"]*',
        [
            "".join(rng.choices(forms, k=steps)) + "etc/hosts",
            *(f"{form * steps}conf" for form in forms[:3]),
            "img/" + "".join((forms[3:] * 2)[: steps + 1]),
        ],
        [
            f"{'../' * (steps - 1)}a",
            "../a/" * steps,
            "ab/" * steps,
            "./" * steps,
            "..%252f" * steps,
        ],
    )


def _sample_injection_condition(rng: Random) -> Condition:
    first, second = rng.choice([("union", "select"), ("order", "by"), ("waitfor", "delay")])
    return Condition(
        BilingualText(
            f"contains `{first}` then `{second}`, ignoring case, separated only by one or more of "
            "`+`, `%20` and `/**/`, in any mix",
            f"先后含有 `{first}` 和 `{second}`（不分大小写），两者之间只有 `+`、`%20`、`/**/`"
            "（至少一个，可任意组合）",
        ),
        rf'[^&\s"]*(?i:{first}(?:\+|%20|/\*\*/)+{second})[^&\s"]*',
        [
            f"{rng.randrange(99)}+{first}+{second}+1",
            f"{first.upper()}%20{second.upper()}",
            f"1%27{first.title()}/**/{second}--",
            f"7+{first}+/**/%20+{second.title()}+2",
        ],
        [f"{first}{gap}{second}" for gap in ("", "+to+", "/", "20")] + [f"{second}+{first}"],
    )


def _sample_token_condition(rng: Random) -> Condition:
    min_length = rng.randrange(8, 17)
    max_length = min_length + rng.randrange(2, 9)
    digits = f"c{rng.getrandbits(128):032x}"
    return Condition(
        BilingualText(
            f"is an implant ID: {min_length} to {max_length} lowercase hex digits and nothing else",
            f"是木马的上线标识：仅由 {min_length} 至 {max_length} 个小写十六进制字符组成",
        ),
        f"[0-9a-f]{{{min_length},{max_length}}}",
        [digits[:min_length], digits[-max_length:], digits[3 : min_length + 4]],
        [
            digits[: min_length - 1],
            digits[: max_length + 1],
            digits[:min_length].upper(),
            f"{digits[:min_length]}g",
        ],
    )


def _sample_query_condition(rng: Random) -> Condition:
    name = rng.choice(_PARAMETERS)
    value = rng.choice(
        [_sample_traversal_condition, _sample_injection_condition, _sample_token_condition]
    )(rng)
    hit = value.positives[0]
    return Condition(
        BilingualText(
            f"the value of the query parameter `{name}`, wherever it is among the `&`-separated "
            f"parameters, {value.description.en}",
            f"查询参数 `{name}`（参数以 `&` 分隔，位置不限）的值{value.description.zh}",
        ),
        rf'\?(?:[^\s"]*&)?{name}={value.regex}(?:&[^\s"]*)?',
        [f"?{name}={text}" for text in value.positives]
        + [f"?v=2&{name}={hit}", f"?{name}={hit}&v=2", f"?a=1&b=&{name}={hit}&c=3"],
        [f"?{name}={text}" for text in value.negatives]
        + [f"?old_{name}={hit}", f"?{name}2={hit}", f"?{name}=1&q={hit}", ""],
    )


def _sample_path_condition(rng: Random) -> Condition:
    directory = rng.choice(_DIRECTORIES)
    suffix = rng.choice(["php", "jsp", "aspx", "cgi"])
    return Condition(
        BilingualText(
            f"the path, without the query, starts with `/{directory}/` and ends with `.{suffix}`",
            f"路径（不含查询串）以 `/{directory}/` 开头、以 `.{suffix}` 结尾",
        ),
        rf'/{directory}/[^\s?"]*\.{suffix}',
        [f"/{directory}/{page}.{suffix}" for page in ("index", "a/b/x-1", "logo.png")],
        [f"/{start}/a.{suffix}" for start in (f"old/{directory}", f"{directory}2")]
        + [
            f"/{directory}/a{end}" for end in (f".{suffix}.bak", f"_{suffix}", f".{suffix.upper()}")
        ],
    )


def _sample_method_condition(rng: Random) -> Condition:
    one, two, *others = rng.sample(_METHODS, 4)
    description = BilingualText(f"the method is `{one}` or `{two}`", f"方法为 `{one}` 或 `{two}`")
    return Condition(description, f"(?:{one}|{two})", [one, two], others)


def _sample_status_condition(rng: Random) -> Condition:
    extra_status, *others = rng.sample(["302", "500", "403", "404"], 4)
    description = BilingualText(
        f"the status is 2xx or {extra_status}", f"状态码为 2xx 或 {extra_status}"
    )
    return Condition(
        description, rf"(?:2\d\d|{extra_status})", ["200", "206", extra_status], [*others, "304"]
    )


def _sample_client_condition(rng: Random) -> Condition:
    """An excluded address range, which RE2 must express without lookaround."""
    size = rng.choice([8, 16, 32])
    low = rng.randrange(size, 96, size)
    high = low + size - 1
    inside = (low, low + size // 2, high)
    outside = (low - 1, high + 1, 0, 100 + low, 200 + low % 56, rng.randrange(high + 1, 256))
    network = f"10.{low}.0.0/{17 - size.bit_length()}"
    allowed = [
        f"{tens or ''}[{''.join(map(str, digits))}]"
        for tens in range(10)
        if (digits := [digit for digit in range(10) if not low <= tens * 10 + digit <= high])
    ]
    return Condition(
        BilingualText(
            f"the client, always in 10.0.0.0/8, is outside the scanners' range {network}",
            f"客户端（总在 10.0.0.0/8 内）不属于扫描器网段 {network}",
        ),
        rf"10\.(?:{'|'.join(allowed).replace('0123456789', '0-9')}|\d{{3}})\.\S+",
        [f"10.{octet}.{low}.10" for octet in outside],
        [f"10.{octet}.{rng.randrange(256)}.7" for octet in inside],
    )


# The regex and sample values of each field that has no condition.
_UNCONSTRAINED = {
    "client": (r"\S+", ["10.1.4.20", "10.32.0.7", "10.200.9.115"]),
    "method": (r"\S+", _METHODS),
    "path": (r'[^\s?"]*', ["/", "/index.php", "/app/v2/get"]),
    "query": ("", []),
    "status": (r"\d+", ["200", "302", "404", "500"]),
}
_OPTIONAL = {
    "method": _sample_method_condition,
    "path": _sample_path_condition,
    "status": _sample_status_condition,
}


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    names = rng.sample(list(_OPTIONAL), {"easy": 1, "medium": 2, "hard": 3}[difficulty])
    parts = {name: _OPTIONAL[name](rng) for name in names} | {"query": _sample_query_condition(rng)}
    if difficulty == "hard":
        parts["client"] = _sample_client_condition(rng)
    pools = {
        name: parts[name].positives if name in parts else default[1]
        for name, default in _UNCONSTRAINED.items()
    }
    regexes = [
        parts[name].regex if name in parts else default[0]
        for name, default in _UNCONSTRAINED.items()
    ]
    day = f"{rng.randrange(1, 29):02}/Mar/2031"

    def format_line(index: int, referer: str = "-", **changed: str) -> str:
        """Consecutive `index` values cover every positive value of every field."""
        row = {name: pool[index % len(pool)] for name, pool in pools.items()} | changed
        return (
            f"{row['client']} - - [{day}:{index % 24:02}:{index * 7 % 60:02}:{index % 60:02} "
            "+0000] "
            f'"{row["method"]} {row["path"]}{row["query"]} HTTP/{("1.1", "2.0")[index % 5 // 4]}" '
            f'{row["status"]} {200 + index % 7} "{referer}" "{("curl", "Mozilla/5.0")[index % 2]}"'
        )

    index = rng.randrange(1000)
    decoy_referer = f"https://example.com{pools['path'][0]}{pools['query'][0]}"
    positives = [format_line(index + step) for step in range(12)]
    positives.append(format_line(index + 12, "https://example.com/?a=b"))
    misses = [(name, value) for name, part in parts.items() for value in part.negatives]
    negatives = [
        format_line(index + step, **{name: value}) for step, (name, value) in enumerate(misses)
    ]
    negatives += [format_line(index, decoy_referer, query=query) for query in ("", "?v=2")]

    rules = format_bullets(parts[name].description for name in _UNCONSTRAINED if name in parts)
    solution = r'^{} \S+ \S+ \[[^\]]*\] "{} {}{} [^"]*" {} '.format(*regexes)
    sample = format_code_block(positives[:1])
    pieces = " ".join(f"{name}: `{parts[name].regex}`" for name in _UNCONSTRAINED if name in parts)
    return GeneratedQuestion(
        BilingualText(
            "Write a detection regex for an access log in Apache's combined format. It must match "
            f"a line if and only if all of these hold for the request itself:{rules.en}"
            f"Compare the text as logged, and case-sensitively unless stated. A match:{sample}",
            "请为 Apache combined 格式的访问日志编写检测正则。当且仅当请求本身满足以下全部条件时，"
            f"才匹配该行：{rules.zh}按日志原文比较，未注明处区分大小写。应匹配的示例：{sample}",
        ),
        DetectionRule("regex", solution, positives[:1], positives, negatives),
        BilingualText(
            "Tie each test to its own field, so that the Referer, the size or a longer parameter "
            f"name cannot satisfy it. {pieces}. Together: `{solution}`",
            "把每个条件限定在各自的字段内，以免被 Referer、响应大小或更长的参数名误触发。"
            f"{pieces}。合起来是：`{solution}`",
        ),
    )


IDS_REGEX = Generator(
    name="ids-regex",
    version=1,
    subcategory="intrusion-detection",
    level="application",
    skill="reasoning",
    scenario="log-analysis",
    topic="Writing a detection regex",
    source="Apache HTTP Server 2.4, Log Files: Combined Log Format; RE2 syntax",
    generate_question=_generate_question,
)
