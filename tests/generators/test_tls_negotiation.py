"""OpenSSL itself answers each ClientHello, in memory."""

import ssl
from contextlib import suppress
from datetime import datetime
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)

GROUPS = {"secp256r1": 23, "secp384r1": 24, "x25519": 29}
VERSIONS = {"TLSv1.2": 0x303, "TLSv1.3": 0x304}


def write_certificate(path, key):
    name = x509.Name.from_rfc4514_string("CN=server.example")
    dates = datetime(2020, 1, 1), datetime(2099, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(private + builder.sign(key, hashes.SHA256()).public_bytes(pem))


@cache
def get_suite_codes():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_ciphers("ALL")
    return {suite["name"]: suite["id"] & 0xFFFF for suite in context.get_ciphers()}


@cache
def create_server_context(files):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    for path in files:
        context.load_cert_chain(path)
    return context


def prefix_length(data, width=2):
    return len(data).to_bytes(width) + data


def encode_codes(numbers, width=2):
    return prefix_length(b"".join(number.to_bytes(2) for number in numbers), width)


def build_client_hello(lines):
    versions, groups, suites = (line.split()[1:] for line in lines)
    extensions = {
        10: encode_codes(GROUPS[group] for group in groups),
        13: encode_codes([0x403, 0x804, 0x401]),
        43: encode_codes((VERSIONS[version] for version in versions), 1),
        # With no key share, a TLS 1.3 server names its suite in a HelloRetryRequest.
        51: prefix_length(b""),
    }
    body = (
        b"\3\3" + bytes(33) + encode_codes(get_suite_codes()[suite] for suite in suites) + b"\1\0"
    )
    body += prefix_length(
        b"".join(kind.to_bytes(2) + prefix_length(data) for kind, data in extensions.items())
    )
    return b"\x16\3\1" + prefix_length(b"\1" + prefix_length(body, 3))


@cache
def negotiate_suite(directory, config, hello):
    pairs = [line.rstrip(";").split(" ", 1) for line in config]
    settings = dict(pairs)
    context = create_server_context(
        tuple(directory / value for key, value in pairs if key == "ssl_certificate")
    )
    context.maximum_version = VERSIONS[settings["ssl_protocols"].split()[-1]]
    context.set_ciphers(settings["ssl_ciphers"])
    context.set_ecdh_curve(settings["ssl_ecdh_curve"])
    context.options &= ~ssl.OP_CIPHER_SERVER_PREFERENCE
    if settings["ssl_prefer_server_ciphers"] == "on":
        context.options |= ssl.OP_CIPHER_SERVER_PREFERENCE
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    incoming.write(build_client_hello(hello))
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(incoming, outgoing, server_side=True).do_handshake()
    reply = outgoing.read()
    # The suite follows the headers, the version, the random and the session id.
    return int.from_bytes(reply[44 + reply[43] :][:2])


def test_targets_match_reference_solver(tmp_path):
    write_certificate(tmp_path / "rsa2048.pem", rsa.generate_private_key(65537, 2048))
    write_certificate(tmp_path / "ecdsa-p256.pem", ec.generate_private_key(ec.SECP256R1()))
    for question in generate_instances("tls-negotiation"):
        selected = negotiate_suite(tmp_path, *map(tuple, extract_code_blocks(question)))
        assert (
            select_letters(question, lambda suite: get_suite_codes()[suite] == selected)
            == question.answer
        )
