"""Which requests an OAuth token endpoint honours: code binding, PKCE and token rotation."""

from dataclasses import dataclass, field
from random import Random

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import (
    format_code_block,
    format_labeled_sentence,
    join_sentences,
)
from cseval.generators.types import (
    BilingualText,
    GeneratedQuestion,
    Generator,
    MultipleAnswer,
    ResampleError,
)

# How many codes are issued, and how many token requests follow.
_SIZES = {"easy": (4, 5), "medium": (4, 6), "hard": (4, 15)}
_CLIENTS = ("app", "web", "cli")
_REDIRECTS = ("/cb", "/cb/", "/auth")
_PKCE = BilingualText(
    " It follows RFC 7636 (PKCE); H(x) is the S256 transform of x.",
    "服务器遵循 RFC 7636（PKCE），H(x) 表示 x 的 S256 变换。",
)
_ROTATION = BilingualText(
    " A successful request #N returns the single-use refresh token rN, bound to its client and "
    "with no expiry. Presenting a spent code or token, by anyone at any time, revokes every token "
    "descended from the same code.",
    "请求 #N 成功后返回一次性刷新令牌 rN（绑定客户端，不过期）。"
    "任何人任何时候出示已用过的授权码或令牌，都会吊销源自同一授权码的全部令牌。",
)
_OUTCOMES = {
    "ok": BilingualText("succeeds", "成功"),
    "spent": BilingualText("what it presents is already spent", "出示的凭据已被用过"),
    "revoked": BilingualText("an earlier replay revoked the token", "令牌已因先前的重放被吊销"),
    "client": BilingualText("it was issued to another client", "凭据属于另一个客户端"),
    "expired": BilingualText("the code has expired", "授权码已过期"),
    "redirect": BilingualText("the redirect URI is not identical", "重定向 URI 不完全一致"),
    "verifier": BilingualText("the verifier does not match the challenge", "验证值与挑战值不符"),
}


@dataclass
class Grant:
    """An authorization code, and the refresh tokens descended from it."""

    code: str
    issued: int
    client: str
    redirect: str
    challenge: str
    method: str
    tokens: list[str] = field(default_factory=list)
    revoked: bool = False

    def format_line(self) -> str:
        pkce = f" code_challenge={self.challenge}" if self.challenge else ""
        pkce += f" code_challenge_method={self.method}" if self.method else ""
        return f"t={self.issued} {self.client} redirect_uri={self.redirect}{pkce} -> {self.code}"

    def get_verifier(self) -> str:
        # Without code_challenge_method the method is "plain", even if the challenge is a hash.
        return self.challenge[2:-1] if self.method == "S256" else self.challenge


def _sample_grant(rng: Random, number: int, now: int, pkce: bool) -> Grant:
    secret = f"v{number}"
    forms = [(f"H({secret})", "S256")] * 2 + [(f"H({secret})", ""), (secret, "")]
    challenge, method = rng.choice(forms) if pkce else ("", "")
    return Grant(f"c{number}", now, rng.choice(_CLIENTS), rng.choice(_REDIRECTS), challenge, method)


def _redeem_code(rng: Random, grant: Grant, client: str, is_expired: bool) -> tuple[str, str]:
    """The parameters of a code exchange, and its outcome."""
    redirect = rng.choice(_REDIRECTS) if rng.random() < 0.2 else grant.redirect
    verifier = grant.get_verifier()
    if verifier and rng.random() < 0.25:
        secret = grant.challenge.strip("H()")
        verifier = rng.choice([secret, f"H({secret})", ""])
    errors = {
        "spent": bool(grant.tokens),
        "client": client != grant.client,
        "expired": is_expired,
        "redirect": redirect != grant.redirect,
        "verifier": verifier != grant.get_verifier(),
    }
    proof = f" code_verifier={verifier}" if verifier else ""
    outcome = next((name for name, failed in errors.items() if failed), "ok")
    return f"code={grant.code} redirect_uri={redirect}{proof}", outcome


def _refresh_token(grant: Grant, client: str, token: str) -> str:
    if token != grant.tokens[-1]:
        return "spent"
    if grant.revoked:
        return "revoked"
    return "ok" if client == grant.client else "client"


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    codes, count = _SIZES[difficulty]
    rotating, pkce = difficulty == "hard", difficulty != "easy"
    lifetime, now = rng.choice([60, 90, 120]), 0
    grants = []
    for number in range(1, codes + 1):
        now += rng.randrange(3, 15)
        grants.append(_sample_grant(rng, number, now, pkce))

    lines = [grant.format_line() for grant in grants]
    outcomes, presented = {}, []
    for number in range(1, count + 1):
        now += rng.randrange(2, lifetime // 4)
        unspent = [grant for grant in grants if not grant.tokens]
        grant = rng.choice(unspent if unspent and number < 6 and rng.random() < 0.7 else grants)
        client = rng.choice(_CLIENTS) if rng.random() < 0.2 else grant.client
        if rotating and grant.tokens and rng.random() < 0.9:
            token = rng.choice(grant.tokens) if rng.random() < 0.3 else grant.tokens[-1]
            request, outcome = f"refresh_token={token}", _refresh_token(grant, client, token)
            presented.append(int(token[1:]))
        else:
            request, outcome = _redeem_code(rng, grant, client, now - grant.issued > lifetime)
        grant.revoked |= outcome == "spent"
        if outcome == "ok":
            grant.tokens.append(f"r{number}")
        outcomes[number] = outcome
        lines.append(f"#{number} t={now} {client} {request}")

    # A request whose token appears later evidently succeeded, so it is not an option.
    unknown = [number for number in outcomes if number not in presented]
    selected = rng.sample(unknown[-6:], 4) if len(unknown) > 4 else []
    success_count = sum(outcomes[number] == "ok" for number in selected)
    # Failures are more frequent, which would bias the target toward one correct option.
    if not success_count or (success_count == 1 and rng.random() < 0.5):
        raise ResampleError
    if rotating and "revoked" not in outcomes.values():
        raise ResampleError

    rules = [_PKCE] * pkce + [_ROTATION] * rotating
    return GeneratedQuestion(
        BilingualText(
            "An OAuth 2.0 server (RFC 6749) issues some authorization codes, then gets numbered "
            "token requests. Lines give the time in seconds, the client and its parameters (URI "
            f"hosts omitted). A code is valid for up to {lifetime} s. A failed request spends "
            f"nothing.{''.join(rule.en for rule in rules)}{format_code_block(lines)}Which requests "
            "succeed?",
            "某 OAuth 2.0（RFC 6749）服务器签发若干授权码，随后收到带编号的令牌请求。"
            f"每行为时间（秒）、客户端和参数（URI 省略主机）。授权码在 {lifetime} 秒内（含）有效，"
            f"失败的请求不消耗凭据。{''.join(rule.zh for rule in rules)}{format_code_block(lines)}"
            "哪些请求会成功？",
        ),
        MultipleAnswer((f"#{number}", outcomes[number] == "ok") for number in selected),
        join_sentences(
            format_labeled_sentence(f"#{number}", _OUTCOMES[outcome])
            for number, outcome in outcomes.items()
        ),
    )


OAUTH_GRANTS = Generator(
    name="oauth-token-requests",
    version=1,
    subcategory="authentication",
    level="ability",
    skill="reasoning",
    scenario="log-analysis",
    topic="Authorization codes, PKCE and refresh token rotation",
    source="RFC 6749, sections 4.1.2 and 4.1.3; RFC 7636, sections 4.3 and 4.6; RFC 9700, 4.14.2",
    generate_question=_generate_question,
)
