"""Which suite nginx picks: versions, OpenSSL cipher strings, certificates, curves and order."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.types import (
    BilingualText,
    GeneratedQuestion,
    Generator,
    ResampleError,
    SingleChoice,
)

# Each suite, with the words that select it in a cipher string.
_BULK = {
    "AES128-GCM-SHA256": ["AES128", "AESGCM"],
    "AES256-GCM-SHA384": ["AES256", "AESGCM"],
    "CHACHA20-POLY1305": ["CHACHA20"],
    "AES128-SHA": ["AES128", "SHA1"],
    "AES256-SHA": ["AES256", "SHA1"],
}
_EXCHANGES = {"ECDHE-RSA-": ["aRSA"], "ECDHE-ECDSA-": ["aECDSA"], "": ["kRSA", "aRSA"]}
_SUITES = {
    prefix + bulk: [*words, *bulk_aliases]
    for prefix, words in _EXCHANGES.items()
    for bulk, bulk_aliases in _BULK.items()
    if prefix or "AES" in bulk
}
_TLS13_SUITES = ["TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"]
_ALIASES = ["AES128", "AES256", "AESGCM", "CHACHA20", "SHA1", "kRSA"]
_CERTIFICATES = {"RSA": "rsa2048.pem", "ECDSA": "ecdsa-p256.pem"}
_CURVES = {"prime256v1": "secp256r1", "secp384r1": "secp384r1"}
# How many suites the server names, and how many edits follow them.
_SIZES = {"easy": (5, 0), "medium": (6, 1), "hard": (9, 3)}


class Handshake(NamedTuple):
    certificates: list[str]
    ciphers: list[str]
    curve: str
    server_order: bool
    offered: list[str]
    groups: list[str]

    def is_usable(self, suite: str) -> bool:
        if suite.startswith("ECDHE") and _CURVES[self.curve] not in self.groups:
            return False
        if "ECDSA" in suite:
            # In TLS 1.2 the client's groups also limit the curve of the certificate.
            return "ECDSA" in self.certificates and "secp256r1" in self.groups
        return "RSA" in self.certificates

    def list_candidates(self) -> list[str]:
        """The TLS 1.2 suites that would work, best first."""
        enabled = _expand_cipher_string(self.ciphers)
        order = enabled if self.server_order else self.offered
        return [s for s in order if s in enabled and s in self.offered and self.is_usable(s)]


def _expand_cipher_string(words: list[str]) -> list[str]:
    enabled: list[str] = []
    banned: list[str] = []
    for word in words:
        if word in _SUITES:
            if word not in enabled and not any(alias in banned for alias in _SUITES[word]):
                enabled.append(word)
            continue
        matches = [suite for suite in enabled if word[1:] in _SUITES[suite]]
        enabled = [suite for suite in enabled if suite not in matches] + matches * (word[0] == "+")
        if word[0] == "!":
            banned.append(word[1:])
    return enabled


def _sample_handshake(rng: Random, difficulty: Difficulty) -> Handshake:
    size, edits = _SIZES[difficulty]
    is_hard = difficulty == "hard"
    named = rng.sample(list(_SUITES), size + 1)
    ciphers = named[:size]
    for alias in rng.sample(_ALIASES, edits):
        ciphers.append(rng.choice("!-++" if is_hard else "!+") + alias)
        # Listing a suite again distinguishes the !, - and + operators.
        if is_hard and (matches := [suite for suite in named if alias in _SUITES[suite]]):
            ciphers += rng.sample(matches, rng.randrange(2))
    return Handshake(
        rng.choice([["RSA"], ["ECDSA"], *[["RSA", "ECDSA"]] * (1 + is_hard)]),
        ciphers,
        rng.choice(list(_CURVES)) if is_hard else "prime256v1",
        rng.random() < (0.7 if is_hard else 0.5),
        rng.sample(named, size - is_hard),
        [
            "x25519",
            *(
                rng.sample(list(_CURVES.values()), rng.choice([1, 2, 2]))
                if is_hard
                else ["secp256r1"]
            ),
        ],
    )


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    handshake = _sample_handshake(rng, difficulty)
    tls13_suite = rng.choice(_TLS13_SUITES)
    server_tls13, client_tls13 = rng.choice(
        [(True, False), (False, True), (False, True), (False, False)] * 3
        + [(True, True)] * (0 if difficulty == "hard" else 2)
    )
    candidates = handshake.list_candidates()
    if not candidates:
        raise ResampleError
    target = tls13_suite if server_tls13 and client_tls13 else candidates[0]
    mutations = [
        handshake._replace(server_order=not handshake.server_order),
        handshake._replace(ciphers=[word for word in handshake.ciphers if word in _SUITES]),
        handshake._replace(
            ciphers=[w.replace("!", "-") if w[0] == "!" else w for w in handshake.ciphers]
        ),
        handshake._replace(certificates=list(_CERTIFICATES)),
        handshake._replace(groups=list(_CURVES.values())),
    ]
    mutated_results = [
        suite
        for mutation in mutations
        for suite in mutation.list_candidates()[:1]
        if suite != target
    ]
    if len(mutated_results) < (2 if difficulty == "hard" else 1):
        raise ResampleError
    distractors = [tls13_suite] * client_tls13 + [
        candidates[0],
        *mutated_results,
        *handshake.offered,
    ]

    config = format_code_block(
        [
            *(f"ssl_certificate {_CERTIFICATES[kind]};" for kind in handshake.certificates),
            f"ssl_protocols TLSv1.2{' TLSv1.3' * server_tls13};",
            f"ssl_ciphers {':'.join(handshake.ciphers)};",
            f"ssl_ecdh_curve {handshake.curve};",
            f"ssl_prefer_server_ciphers {'on' if handshake.server_order else 'off'};",
        ]
    )
    hello = format_code_block(
        [
            f"supported_versions: {'TLSv1.3 ' * client_tls13}TLSv1.2",
            f"supported_groups: {' '.join(handshake.groups)}",
            f"cipher_suites: {' '.join([tls13_suite] * client_tls13 + handshake.offered)}",
        ]
    )
    enabled, usable = ", ".join(_expand_cipher_string(handshake.ciphers)), ", ".join(candidates)
    explanation = BilingualText(
        f"The highest shared version is TLS 1.2. The cipher string leaves {enabled}. Those that "
        "the client offers and that the certificates and groups allow are, in the "
        f"{'server' if handshake.server_order else 'client'}'s order: {usable}. "
        "The first is chosen.",
        f"双方共同支持的最高版本是 TLS 1.2。密码串展开后为 {enabled}。其中客户端提供、且证书和曲线"
        f"都允许的套件，按{'服务器' if handshake.server_order else '客户端'}的顺序为 "
        f"{usable}，取第一个。",
    )
    if target == tls13_suite:
        explanation = BilingualText(
            "Both sides allow TLS 1.3, where ssl_ciphers has no effect. "
            f"{tls13_suite} is enabled by "
            "default, and is the only TLS 1.3 suite offered.",
            f"双方都支持 TLS 1.3，ssl_ciphers 对其无效。{tls13_suite} 默认启用，"
            "且是客户端提供的唯一 TLS 1.3 套件。",
        )
    return GeneratedQuestion(
        BilingualText(
            "An nginx server with OpenSSL 3 has these TLS settings. Each certificate's file name "
            f"gives its key type.{config}A client that accepts every signature algorithm sends "
            f"this ClientHello (OpenSSL suite names).{hello}Which cipher suite is negotiated?",
            f"某 nginx（OpenSSL 3）的 TLS 配置如下，证书文件名即其密钥类型。{config}"
            f"客户端接受所有签名算法，其 ClientHello 如下（套件用 OpenSSL 名称）。{hello}"
            "协商出的密码套件是哪个？",
        ),
        SingleChoice(target, distractors),
        explanation,
    )


TLS_NEGOTIATION = Generator(
    name="tls-negotiation",
    version=1,
    subcategory="secure-transport-storage",
    level="ability",
    skill="reasoning",
    topic="TLS cipher suite negotiation",
    source="openssl-ciphers(1), CIPHER LIST FORMAT; RFC 8422, section 5.1; ngx_http_ssl_module",
    generate_question=_generate_question,
)
