"""Which cookies a browser stores, replaces and sends: scope, Secure, SameSite and prefixes."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import (
    format_code_block,
    format_labeled_sentence,
    join_sentences,
)
from cseval.generators.types import (
    BilingualText,
    ExactValue,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

_SITE = "example.com"
_HOSTS = [_SITE, f"app.{_SITE}", f"eu.app.{_SITE}", f"shop.{_SITE}"]
_NAMES = ["sid", "csrf", "auth", "cart", "lang", "uid", "pref", "token", "role", "mfa", "device"]
# How many cookies each response sets.
_RESPONSES = {"easy": [3, 2], "medium": [4, 3], "hard": [4, 4, 3]}
_REASONS = {
    "foreign": BilingualText(
        "rejected, as Domain does not cover its setter", "Domain 不涵盖设置方，被拒收"
    ),
    "prefix": BilingualText(
        "rejected, as it breaks its prefix's rules", "不符合名称前缀的要求，被拒收"
    ),
    "none": BilingualText(
        "rejected, as SameSite=None needs Secure", "SameSite=None 缺少 Secure，被拒收"
    ),
    "expired": BilingualText("expires at once", "立即过期"),
    "replaced": BilingualText("replaced or deleted by a later header", "被后来的响应头覆盖或删除"),
    "host": BilingualText("not for this host", "不适用于该主机"),
    "path": BilingualText("its path does not match", "路径不匹配"),
    "secure": BilingualText(
        "Secure, but the request is plain HTTP", "带 Secure，而请求是明文 HTTP"
    ),
    "site": BilingualText("held back by SameSite", "受 SameSite 限制"),
    "sent": BilingualText("sent", "发送"),
}
# How a request starts, and the SameSite values that let a cookie go with it across sites.
_TRIGGERS = [
    (
        BilingualText("a link clicked on {} opens {}", "在 {} 点击链接，打开 {}"),
        ("None", "Lax", ""),
    ),
    (BilingualText("a form on {} is POSTed to {}", "{} 上的表单以 POST 提交到 {}"), ("None",)),
    (BilingualText("an <img> on {} loads {}", "{} 上的 <img> 加载 {}"), ("None",)),
]


class Cookie(NamedTuple):
    host: str
    directory: str
    name: str
    value: str
    domain: str
    path: str
    secure: bool
    same_site: str
    extra: str

    def format_header(self) -> str:
        named = {"Domain": self.domain, "Path": self.path, "SameSite": self.same_site}
        parts = [f"{self.name}={self.value}", *(f"{k}={v}" for k, v in named.items() if v)]
        return "Set-Cookie: " + "; ".join(
            filter(None, [*parts, "Secure" * self.secure, self.extra])
        )

    def get_rejection_reason(self) -> str | None:
        if self.domain and not _is_within_domain(self.host, self.domain):
            return "foreign"
        if self.name.startswith("__") and not self.secure:
            return "prefix"
        if self.name.startswith("__Host-") and (self.domain or self.path != "/"):
            return "prefix"
        return "none" if self.same_site == "None" and not self.secure else None


class Request(NamedTuple):
    scheme: str
    host: str
    path: str
    # The SameSite values that may go with it.
    allowed: tuple[str, ...]

    def classify_cookie(self, cookie: Cookie) -> str:
        if cookie.extra == "Max-Age=0":
            return "expired"
        if not (
            _is_within_domain(self.host, cookie.domain)
            if cookie.domain
            else self.host == cookie.host
        ):
            return "host"
        if not f"{self.path}/".startswith((cookie.path or cookie.directory).rstrip("/") + "/"):
            return "path"
        if cookie.secure and self.scheme == "http":
            return "secure"
        return "sent" if cookie.same_site in self.allowed else "site"


def _is_within_domain(host: str, domain: str) -> bool:
    return f".{host}".endswith(f".{domain}")


def _sample_cookies(
    rng: Random, difficulty: Difficulty, host: str, base_path: str
) -> list[list[Cookie]]:
    is_easy, is_hard = difficulty == "easy", difficulty == "hard"
    names = rng.sample(_NAMES, len(_NAMES))
    values = [f"{rng.choice('kmpqrtwxz')}{number}" for number in rng.sample(range(10, 100), 16)]
    setters = rng.sample([host, *rng.sample(_HOSTS, 2)][: len(_RESPONSES[difficulty])], 2 + is_hard)
    responses: list[list[Cookie]] = []
    for setter, count in zip(setters, _RESPONSES[difficulty], strict=True):
        directory = rng.choice([base_path, base_path, "/auth", ""])
        cookies = []
        for _ in range(count):
            prefix = rng.choice(["__Host-", "__Secure-"]) if is_hard and rng.random() < 0.3 else ""
            cookies.append(
                Cookie(
                    setter,
                    directory,
                    prefix + names.pop(),
                    values.pop(),
                    rng.choice(["", _SITE, "" if setter == host else _SITE, _HOSTS[1]]),
                    rng.choice(["/", "/", "/", "", "", base_path, base_path[:-1]]),
                    rng.random() < (0.8 if is_hard else 0.6),
                    "" if is_easy else rng.choice(["", "Lax", "Strict", "None", "None"]),
                    rng.choice(["", "", "", "HttpOnly"]),
                )
            )
        # Reuse an earlier cookie name, with an equal or a similar but distinct scope.
        earlier = [
            cookie
            for response in responses
            for cookie in response
            if not cookie.get_rejection_reason()
        ]
        for old in rng.sample(earlier, min(2, len(earlier))) if is_hard else ():
            cookies.append(
                old._replace(
                    host=setter,
                    directory=directory,
                    value=values.pop(),
                    path=rng.choice([old.path, old.path, "/"]),
                    extra=rng.choice(["", "Max-Age=0"]),
                )
            )
        responses.append(cookies)
    return responses


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    host, base_path = rng.choice(_HOSTS[1:]), rng.choice(["/docs", "/users", "/orders"])
    scheme = "http" if rng.random() < 0.25 else "https"
    # The page has the request's scheme, so the scheme never decides what is same-site.
    page = rng.choice([f"blog.{_SITE}", *["news.example.net"] * (0 if difficulty == "easy" else 6)])
    trigger, allowed = rng.choice([_TRIGGERS[0], *_TRIGGERS])
    if _is_within_domain(page, _SITE):
        allowed = ("None", "Lax", "Strict", "")
    request = Request(scheme, host, base_path + rng.choice(["", "/new", "/7/view"]), allowed)

    lines, outcomes = [], {}
    jar: dict[tuple[str, str, bool, str], str] = {}
    for response in _sample_cookies(rng, difficulty, host, base_path):
        lines.append(f"# https://{response[0].host}{response[0].directory}/start")
        for cookie in response:
            lines.append(cookie.format_header())
            outcomes[cookie.value] = cookie.get_rejection_reason() or request.classify_cookie(
                cookie
            )
            if not cookie.get_rejection_reason():
                path = cookie.path or cookie.directory or "/"
                storage_key = (cookie.name, cookie.domain or cookie.host, not cookie.domain, path)
                if storage_key in jar:
                    outcomes[jar[storage_key]] = "replaced"
                jar[storage_key] = cookie.value
    sent = [value for value, outcome in outcomes.items() if outcome == "sent"]
    if not 1 + (difficulty == "hard") <= len(sent) < len(outcomes):
        raise ResampleError
    if difficulty == "hard" and "replaced" not in outcomes.values():
        raise ResampleError

    headers = format_code_block(lines)
    urls = f"{scheme}://{page}/", f"{scheme}://{host}{request.path}"
    defaults = BilingualText(
        "Without Domain a cookie is for its setter alone, and without Path for the setter's "
        "directory.",
        "未设 Domain 的 Cookie 只发给设置它的主机，未设 Path 时取设置方 URL 的目录。",
    )
    return GeneratedQuestion(
        BilingualText(
            "A browser follows RFC 6265bis, allows third-party cookies, and treats a missing "
            "SameSite exactly as Lax. Starting with no cookies, the user types these URLs in turn "
            f"and gets these headers.{headers}Next, {trigger.en.format(*urls)} (no HSTS or HTTPS "
            "upgrade). List the values of the cookies sent with that request, separated by commas.",
            "某浏览器遵循 RFC 6265bis，允许第三方 Cookie，未设 SameSite 时完全按 Lax 处理。"
            f"起初没有 Cookie，用户依次输入以下网址，收到这些响应头。{headers}"
            f"随后，{trigger.zh.format(*urls)}（无 HSTS 或 HTTPS 升级）。"
            "列出该请求携带的各 Cookie 的值，用逗号分隔。",
        ),
        ExactValue(", ".join(sent)),
        join_sentences(
            [
                defaults,
                *(
                    format_labeled_sentence(value, _REASONS[outcome])
                    for value, outcome in outcomes.items()
                ),
            ]
        ),
    )


COOKIE_SCOPE = Generator(
    name="cookie-scope",
    version=1,
    subcategory="secure-transport-storage",
    level="ability",
    skill="reasoning",
    topic="Cookie storage and retrieval",
    source="RFC 6265, sections 5.1 to 5.4; RFC 6265bis, name prefixes and SameSite",
    generate_question=_generate_question,
)
