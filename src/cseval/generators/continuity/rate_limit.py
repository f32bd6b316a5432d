"""Which requests of a flood nginx rejects: buckets, inherited limits and forged client headers."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.types import (
    BilingualText,
    ExactValue,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

_REQUESTS = {"easy": 8, "medium": 9, "hard": 14}
_PATHS = ["/login", "/search", "/cart", "/export", "/reset", "/api"]
_PROXIES = ["10.0.0.1", "10.0.0.2"]
# Tokens are counted in sixtieths, so that a rate in r/m refills a whole number each second.
_TOKEN = 60


class Zone(NamedTuple):
    name: str
    per_client: bool
    rate: int
    burst: int

    def format_definition(self) -> str:
        key = "$remote_addr" if self.per_client else "$uri"
        return f"limit_req_zone {key} zone={self.name}:1m rate={self.rate}r/m;"

    def format_limit(self) -> str:
        burst = f" burst={self.burst} nodelay" if self.burst else ""
        return f"limit_req zone={self.name}{burst};"


class Request(NamedTuple):
    second: int
    path: str
    # X-Forwarded-For from left to right, then the TCP peer.
    hops: list[str]

    def resolve_client(self, recursive: bool) -> str:
        if self.hops[-1] not in _PROXIES:
            return self.hops[-1]
        return [hop for hop in self.hops[:-1] if not (recursive and hop in _PROXIES)][-1]

    def format_line(self, number: int) -> str:
        *forwarded, peer = self.hops
        return f"R{number} {self.second} {peer} {self.path} {','.join(forwarded)}".rstrip()


def _sample_hops(rng: Random, difficulty: Difficulty, clients: list[str]) -> list[str]:
    client, forged = clients[:2] if rng.random() < 0.6 else rng.sample(clients, 2)
    routes = [[client]]
    if difficulty != "easy":
        routes += [[client, _PROXIES[0]], [forged, client], [forged, client, _PROXIES[0]]]
    if difficulty == "hard":
        routes.append([client, *_PROXIES])
    return rng.choice(routes)


def _replay_requests(
    requests: list[Request], limits: dict[str, list[Zone]], recursive: bool
) -> tuple[list[int], list[str]]:
    """The rejected requests, and the tokens that each request found in its buckets."""
    buckets: dict[tuple[Zone, str], tuple[int, int]] = {}
    rejected, trace = [], []
    for number, request in enumerate(requests, 1):
        available_tokens = {}
        for zone in limits[request.path]:
            bucket = zone, request.resolve_client(recursive) if zone.per_client else request.path
            capacity = (zone.burst + 1) * _TOKEN
            tokens, since = buckets.get(bucket, (capacity, 0))
            available_tokens[bucket] = min(capacity, tokens + (request.second - since) * zone.rate)
        if min(available_tokens.values()) < _TOKEN:
            rejected.append(number)
        else:
            buckets |= {
                bucket: (left - _TOKEN, request.second) for bucket, left in available_tokens.items()
            }
        levels = (
            f"{zone.name}[{key}]={n / _TOKEN:g}" for (zone, key), n in available_tokens.items()
        )
        trace.append(f"R{number} {' '.join(levels)}")
    return rejected, trace


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    is_easy, is_hard = difficulty == "easy", difficulty == "hard"
    by_client = Zone("ip", True, rng.choice([12, 15, 30]), rng.randrange(3))
    by_page = Zone("page", False, rng.choice([15, 30]), rng.randrange(1, 3))
    overridden_path, default_path = rng.sample(_PATHS, 2)
    recursive = is_hard and rng.random() < 0.6
    limits = {overridden_path: [by_client], default_path: [by_client]}
    config = [by_client.format_definition(), *[by_page.format_definition()] * is_hard]
    if not is_easy:
        config += ["set_real_ip_from 10.0.0.0/8;", "real_ip_header X-Forwarded-For;"]
    if is_hard:
        config.append(f"real_ip_recursive {'on' if recursive else 'off'};")
    config += ["server {", f" {by_client.format_limit()}"]
    if is_hard:
        # A location with limits of its own inherits none.
        limits[overridden_path] = rng.choice(
            [[by_page], [by_client, by_page], [by_page, by_client]]
        )
        directives = " ".join(zone.format_limit() for zone in limits[overridden_path])
        config.append(f" location {overridden_path} {{ {directives} }}")
    config.append("}")

    clients = [f"192.0.2.{host}" for host in rng.sample(range(1, 10), 2 + is_hard)]
    requests, second = [], 0
    for _ in range(_REQUESTS[difficulty]):
        path = rng.choice([overridden_path, default_path])
        requests.append(Request(second, path, _sample_hops(rng, difficulty, clients)))
        second += rng.choice([0, 0, 0, 1, 1, 2])
    rejected, trace = _replay_requests(requests, limits, recursive)
    if not 2 <= len(rejected) <= len(requests) - 4:
        raise ResampleError

    code_block = format_code_block(config) + format_code_block(
        [
            "id second peer uri" + " X-Forwarded-For" * (not is_easy),
            *(request.format_line(number) for number, request in enumerate(requests, 1)),
        ]
    )
    target, steps = ",".join(f"R{number}" for number in rejected), "; ".join(trace)
    return GeneratedQuestion(
        BilingualText(
            "An nginx config excerpt, and the first requests of an HTTP flood, "
            f"in order:{code_block}"
            "Each key of a zone acts as a bucket of burst+1 tokens that starts full and refills "
            "continuously. A rejected request takes no token from any zone. "
            "Which requests are rejected? Give their ids, separated by commas.",
            f"以下是 nginx 配置节选，以及 HTTP 洪水最初的请求（按先后排列）：{code_block}"
            "zone 的每个键相当于容量为 burst+1 的令牌桶，初始为满，匀速补充。"
            "被拒绝的请求不消耗任何 zone 的令牌。哪些请求被拒绝？写出 id，用逗号分隔。",
        ),
        ExactValue(target),
        BilingualText(
            "X-Forwarded-For counts only from a trusted peer, and is read from the right. "
            * (not is_easy)
            + f"{overridden_path} has limits of its own, so it inherits none. " * is_hard
            + f"Tokens found on arrival: {steps}. Requests {target} find less than one.",
            "只有受信任对端发来的 X-Forwarded-For 才有效，且从右向左读取。" * (not is_easy)
            + f"{overridden_path} 有自己的限流指令，因此不继承上层的。" * is_hard
            + f"各请求到达时的令牌数：{steps}。请求 {target} 到达时令牌不足一个。",
        ),
    )


RATE_LIMIT = Generator(
    name="flood-rate-limit",
    version=1,
    subcategory="ddos-defense",
    level="application",
    skill="reasoning",
    scenario="traffic-analysis",
    topic="Rate limiting an HTTP flood",
    source="nginx, ngx_http_limit_req_module and ngx_http_realip_module",
    generate_question=_generate_question,
)
