import re
from datetime import datetime
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.verification import PolicyBuilder, Store, VerificationError

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)


@cache
def get_private_key(subject):
    return ec.generate_private_key(ec.SECP256R1())


@cache
def get_subject_name(subject):
    return x509.Name.from_rfc4514_string(f"CN={subject}")


def issue_certificate(line):
    serial, subject, issuer, expiry, *_ = line.split()
    extensions = [(x509.AuthorityKeyIdentifier(issuer.encode(), None, None), False)]
    if "CA:" in line:
        length = re.search(r"pathlen:(\d)", line)
        signs = "keyUsage" not in line or "keyCertSign" in line
        extensions += [
            (x509.BasicConstraints("CA:TRUE" in line, length and int(length[1])), True),
            (x509.KeyUsage(True, False, False, False, False, signs, True, False, False), True),
        ]
    else:
        extensions.append((x509.SubjectAlternativeName([x509.DNSName(subject)]), False))
    if constraint := re.search(r"(permitted|excluded);DNS:(\S+)", line):
        trees = [
            [x509.DNSName(constraint[2])] if constraint[1] == k else None
            for k in ("permitted", "excluded")
        ]
        extensions.append((x509.NameConstraints(*trees), True))
    return x509.CertificateBuilder(
        get_subject_name(issuer),
        get_subject_name(subject),
        get_private_key(subject).public_key(),
        int(serial, 16),
        datetime(2020, 1, 1),
        datetime.fromisoformat(f"{expiry}-28"),
        [x509.Extension(value.oid, critical, value) for value, critical in extensions],
    ).sign(get_private_key(issuer), hashes.SHA256())


STORE = Store([issue_certificate("01 Root Root 2099-01 CA:TRUE")])


@cache
def find_accepted_hosts(month, lines):
    """Verify X.509 chains with cryptography. It ignores CRLs, so revoked rows are removed."""
    rows = [
        line
        for line in lines[1:]
        if not line.startswith("CRL") and "CRL of {2} lists {0}".format(*line.split()) not in lines
    ]
    pool = [issue_certificate(row) for row in rows if "CA:" in row]
    policy = PolicyBuilder().store(STORE).time(datetime.fromisoformat(f"{month}-15"))
    hosts = set()
    for row in (row for row in rows if "CA:" not in row):
        host = row.split()[1]
        try:
            policy.build_server_verifier(x509.DNSName(host)).verify(issue_certificate(row), pool)
        except VerificationError:
            continue
        hosts.add(host)
    return hosts


def test_targets_match_reference_solver():
    for question in generate_instances("certificate-paths"):
        (lines,) = extract_code_blocks(question)
        hosts = find_accepted_hosts(re.search(r"\d{4}-\d\d", question.question)[0], tuple(lines))
        assert select_letters(question, hosts.__contains__) == question.answer
