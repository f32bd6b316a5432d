"""Grammars of CVSS vectors and of CVE, CWE, CAPEC and ATT&CK ids."""

import random

import pytest

from cseval.core.identifiers import classify_identifier, find_identifiers, is_same_cvss_vector

CVSS_2 = "AV:N/AC:L/Au:N/C:P/I:P/A:C"
CVSS_3 = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
CVSS_4 = "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N"


@pytest.mark.parametrize(
    ("text", "field", "canonical"),
    [
        (CVSS_2, "cvss_vector", CVSS_2),
        (CVSS_3.lower(), "cvss_vector", CVSS_3),
        (CVSS_3.replace("/", " / "), "cvss_vector", CVSS_3),
        (CVSS_4, "cvss_vector", CVSS_4),
        ("cve‑2099‑12345", "cve_id", "CVE-2099-12345"),
        ("CWE 079", "cwe_id", "CWE-79"),
        ("CAPEC-66", "capec_id", "CAPEC-66"),
        ("T1059/001", "technique_id", "T1059.001"),
        ("TA0002", "tactic_id", "TA0002"),
        ("m1038", "mitigation_id", "M1038"),
    ],
)
def test_identifier_is_classified_and_found_in_prose(text, field, canonical):
    assert classify_identifier(text) == field
    assert [match.value for match in find_identifiers(field, f"应为{text}。")] == [canonical]


@pytest.mark.parametrize("text", ["", "89", "T10590", "AV:N/AC:L", "CWE-79 or CWE-89", "xT1059"])
def test_other_text_is_not_classified(text):
    assert classify_identifier(text) is None


@pytest.mark.parametrize("vector", [CVSS_2, CVSS_3, CVSS_4])
def test_cvss_comparison_ignores_metric_order_and_missing_prefix(vector):
    rng = random.Random(1)
    metrics = [metric for metric in vector.split("/") if not metric.startswith("CVSS")]
    for _ in range(20):
        shuffled = "/".join(rng.sample(metrics, len(metrics)))
        assert classify_identifier(shuffled) == "cvss_vector"
        assert is_same_cvss_vector(shuffled, vector)
        assert not is_same_cvss_vector(shuffled.replace("AV:N", "AV:L"), vector)
        assert not is_same_cvss_vector(shuffled.partition("/")[2], vector)
        assert not is_same_cvss_vector(f"{shuffled}/AV:L", vector)


def test_cvss_comparison_distinguishes_versions():
    assert not is_same_cvss_vector(CVSS_3, CVSS_3.replace("3.1", "3.0"))
