import re

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)


def parse_derivations(lines):
    """The two key schedules, as pairs of the secrets needed and the secret gained."""
    rows = {line.split()[0]: dict(re.findall(r"(\w+)=(\S+)", line)) for line in lines}
    for line in lines:
        name, version, *words = line.split()
        row, master = rows[name], f"master {name}"
        parent = row.get("resumes")
        yield {master}, f"data {name}"
        if version == "TLSv1.2":
            yield {f"CLIENT_RANDOM {name}"}, master
            if words[0].startswith("TLS_RSA_"):
                yield {f"cert {row['cert']}"}, master
            if "new_ticket" in row:
                yield {f"ticket {row['new_ticket']}"}, master
            if parent:
                yield {master}, f"master {parent}"
                yield {f"master {parent}"}, master
            continue
        yield {f"CLIENT_TRAFFIC_SECRET_0 {name}"}, f"data {name}"
        yield {master}, f"psk {name}"
        inputs = set() if "psk_ke" in words else {f"dh {name}"}
        if parent:
            inputs.add(f"psk {parent}")
            yield {f"ticket {rows[parent]['new_ticket']}"}, f"psk {parent}"
        if "early_data" in words:
            yield {f"psk {parent}"}, f"early {name}"
        yield inputs, master


def parse_leaked_secrets(prose):
    known = {f"cert {name}" for name in re.findall(r"(?:cert|证书) ([AB])\b", prose)}
    known |= {f"ticket {name}" for name in re.findall(r"(?:key|密钥) ([XYZ])\b", prose)}
    if entry := re.search(r"CLIENT_\w+", prose):
        known.add(entry[0] + " " + re.search(r"#\d+", prose)[0])
    return known


def test_targets_match_reference_solver():
    for question in generate_instances("forward-secrecy"):
        (lines,) = extract_code_blocks(question)
        rules, known = (
            list(parse_derivations(lines)),
            parse_leaked_secrets(question.question.split("```")[-1]),
        )
        while derived := {secret for needs, secret in rules if needs <= known} - known:
            known |= derived

        def is_readable(option):
            prefix = "early " if "0-RTT" in option else "data "
            return prefix + re.match(r"#\d+", option)[0] in known

        assert select_letters(question, is_readable) == question.answer
