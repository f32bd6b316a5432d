"""Which recorded TLS traffic a leak opens: key exchange, session tickets and resumption."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block, join_clauses, join_sentences
from cseval.generators.types import (
    BilingualText,
    GeneratedQuestion,
    Generator,
    MultipleAnswer,
    ResampleError,
)

_CONNECTIONS = {"easy": 5, "medium": 7, "hard": 12}
_CIPHERS = ["AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "AES_128_CBC_SHA", "AES_256_CBC_SHA"]
_REASONS = {
    "rsa": BilingualText(
        "the leaked RSA key decrypts the premaster secret of #{}, whose master secret it uses",
        "泄露的 RSA 私钥可解出 #{} 的预主密钥，而它使用该连接的主密钥",
    ),
    "ticket": BilingualText(
        "its master secret is in the ticket of #{}, sent in the clear under the leaked key",
        "其主密钥就在 #{} 的票据中，该票据在握手中可见，且由已泄露的密钥加密",
    ),
    "master": BilingualText(
        "it uses the master secret logged for #{}", "它使用的正是日志中 #{} 的主密钥"
    ),
    "traffic": BilingualText("its client traffic secret was logged", "其客户端流量密钥已记入日志"),
    "psk": BilingualText(
        "it depends only on the PSK from #{}, whose ticket the leaked key opens",
        "它只依赖 #{} 签发的 PSK，而泄露的密钥可解开该票据",
    ),
    "derived": BilingualText(
        "it depends only on a PSK derived from the exposed master secret of #{}",
        "它只依赖由 #{} 已暴露的主密钥派生的 PSK",
    ),
    "ephemeral": BilingualText(
        "it rests on an ephemeral Diffie-Hellman secret, and nothing that leaked yields its keys",
        "它依赖临时 Diffie-Hellman 秘密，泄露的内容都推不出其密钥",
    ),
    "other-key": BilingualText(
        "the RSA key used by #{} did not leak, nor did that master secret",
        "#{} 所用的 RSA 私钥和该主密钥均未泄露",
    ),
    "safe-psk": BilingualText(
        "the ticket key and master secret of #{} are safe, so its PSK is unknown",
        "#{} 的票据密钥和主密钥均未泄露，无法得到 PSK",
    ),
}


class Connection(NamedTuple):
    number: int
    is_tls13: bool
    # A TLS 1.2 key exchange, a TLS 1.3 PSK mode, or empty.
    exchange: str
    certificate: str
    resumes: int | None
    early: bool
    ticket_key: str | None


class Leak(NamedTuple):
    certificate: str
    ticket_key: str | None
    logged: int | None


class Finding(NamedTuple):
    readable: bool
    reason: str
    cause: int


def _sample_connections(rng: Random, difficulty: Difficulty) -> dict[int, Connection]:
    connections: dict[int, Connection] = {}
    unused: list[int] = []
    for number in range(1, _CONNECTIONS[difficulty] + 1):
        ticket = rng.choice("XYZ") if difficulty != "easy" and rng.random() < 0.85 else None
        if unused and rng.random() < (0.75 if difficulty == "hard" else 0.5):
            parent = connections[unused.pop(rng.randrange(len(unused)))]
            mode = rng.choice(["psk_ke", "psk_ke", "psk_dhe_ke"]) if parent.is_tls13 else ""
            early = parent.is_tls13 and rng.random() < 0.5
            connections[number] = Connection(
                number, parent.is_tls13, mode, "", parent.number, early, ticket
            )
        else:
            is_tls13 = rng.random() < (0.2 if difficulty == "easy" else 0.55)
            exchange = "" if is_tls13 else rng.choice(["RSA", "RSA", "RSA", "ECDHE_RSA", "DHE_RSA"])
            connections[number] = Connection(
                number, is_tls13, exchange, rng.choice("AB"), None, False, ticket
            )
        if ticket:
            unused.append(number)
    return connections


def _format_connection(rng: Random, connection: Connection) -> str:
    if connection.resumes:
        handshake = (
            f"resumes=#{connection.resumes} {connection.exchange}".strip()
            + " early_data" * connection.early
        )
    elif connection.is_tls13:
        handshake = f"key_share=x25519 cert={connection.certificate}"
    else:
        handshake = (
            f"TLS_{connection.exchange}_WITH_{rng.choice(_CIPHERS)} cert={connection.certificate}"
        )
    ticket = f" new_ticket={connection.ticket_key}" if connection.ticket_key else ""
    return f"#{connection.number} TLSv1.{2 + connection.is_tls13} {handshake}{ticket}"


def _analyze_exposure(
    connections: dict[int, Connection], leak: Leak
) -> dict[tuple[int, bool], Finding]:
    """The finding for each connection, keyed by (number, is_early_data)."""
    findings: dict[tuple[int, bool], Finding] = {}
    # TLS 1.2 resumption reuses the master secret, so resumed sessions share one finding.
    session_groups: dict[int, list[Connection]] = {}
    exposed: set[int] = set()
    for number, connection in connections.items():
        if not connection.is_tls13:
            session_groups[number] = (
                session_groups[connection.resumes] if connection.resumes else []
            )
            session_groups[number].append(connection)
            continue
        finding = Finding(False, "ephemeral", number)
        if connection.resumes:
            if connections[connection.resumes].ticket_key == leak.ticket_key:
                psk = Finding(True, "psk", connection.resumes)
            else:
                derived = connection.resumes in exposed
                psk = Finding(derived, "derived" if derived else "safe-psk", connection.resumes)
            if connection.early:
                findings[number, True] = psk
            if connection.exchange == "psk_ke":
                finding = psk
        if finding.readable:
            exposed.add(number)
        findings[number, False] = (
            Finding(True, "traffic", number) if leak.logged == number else finding
        )
    for number, session_group in session_groups.items():
        first = session_group[0]
        causes = [
            ("ticket", e.number)
            for e in session_group
            if e.ticket_key and e.ticket_key == leak.ticket_key
        ]
        causes += [("master", e.number) for e in session_group if e.number == leak.logged]
        if first.exchange == "RSA" and first.certificate == leak.certificate:
            causes.append(("rsa", first.number))
        safe = ("other-key" if first.exchange == "RSA" else "ephemeral", first.number)
        findings[number, False] = Finding(bool(causes), *(causes[-1] if causes else safe))
    return findings


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    connections = _sample_connections(rng, difficulty)
    leak = Leak(
        rng.choice("AB"),
        None if difficulty == "easy" else rng.choice("XYZ"),
        None if difficulty == "medium" else rng.choice(list(connections)),
    )
    findings = list(_analyze_exposure(connections, leak).items())
    rng.shuffle(findings)
    if difficulty != "easy":
        # Different reasons come first, so that no two options test the same thing.
        findings = list({f.reason: (subject, f) for subject, f in findings}.values())
    if difficulty == "hard":
        findings = [(s, f) for s, f in findings if s[0] != leak.logged and s[0] > 2]
    if len(findings) < 4:
        raise ResampleError

    options, notes = [], []
    for (number, early), finding in findings[:4]:
        label = BilingualText(f"#{number}, after the handshake", f"#{number} 握手完成后的数据")
        if early:
            label = BilingualText(f"#{number}, 0-RTT data", f"#{number} 的 0-RTT 数据")
        options.append((label, finding.readable))
        reason = BilingualText(
            *(template.format(finding.cause) for template in _REASONS[finding.reason])
        )
        notes.append(
            BilingualText(
                f"{label.en}: {'readable' if finding.readable else 'safe'}, as {reason.en}.",
                f"{label.zh}{'可' if finding.readable else '不可'}解密：{reason.zh}。",
            )
        )

    leaks = [
        BilingualText(
            f"the RSA private key of cert {leak.certificate}",
            f"证书 {leak.certificate} 的 RSA 私钥",
        )
    ]
    tickets = BilingualText("", "")
    if leak.ticket_key:
        leaks.append(BilingualText(f"ticket key {leak.ticket_key}", f"票据密钥 {leak.ticket_key}"))
        tickets = BilingualText(
            "`new_ticket` names the key that encrypts the ticket issued. A ticket holds only the "
            "master secret (TLS 1.2) or its own PSK (TLS 1.3). ",
            "`new_ticket` 指明该连接签发的票据由哪个密钥加密，"
            "票据只含主密钥（TLS 1.2）或自身的 PSK（TLS 1.3）。",
        )
    if leak.logged:
        entry = "CLIENT_TRAFFIC_SECRET_0" if connections[leak.logged].is_tls13 else "CLIENT_RANDOM"
        leaks.append(
            BilingualText(
                f"the {entry} line of #{leak.logged} in an SSLKEYLOGFILE",
                f"SSLKEYLOGFILE 中 #{leak.logged} 的 {entry} 行",
            )
        )
    leaked = join_clauses(leaks)
    log = format_code_block(
        _format_connection(rng, connection) for connection in connections.values()
    )
    return GeneratedQuestion(
        BilingualText(
            f"An eavesdropper recorded these TLS connections in full.{log}{tickets.en}"
            f"Later, only these leak: {leaked.en}. "
            "Which application data sent by clients can now be decrypted from the recording?",
            f"窃听者完整记录了以下 TLS 连接。{log}{tickets.zh}"
            f"事后泄露的只有：{leaked.zh}。"
            "记录中客户端发送的哪些应用数据可被解密？",
        ),
        MultipleAnswer(options),
        join_sentences(notes),
    )


FORWARD_SECRECY = Generator(
    name="forward-secrecy",
    version=1,
    subcategory="cryptography",
    level="application",
    skill="reasoning",
    scenario="traffic-analysis",
    topic="Forward secrecy and session resumption",
    source="RFC 5246, section 8.1; RFC 5077, section 3; RFC 8446, sections 4.2.9 and 7.1",
    generate_question=_generate_question,
)
