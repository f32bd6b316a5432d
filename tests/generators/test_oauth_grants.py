import re

from tests.support.generated_questions import (
    extract_code_blocks,
    generate_instances,
    select_letters,
)


def verify_pkce(issue, request):
    verifier = request.get("code_verifier")
    if issue.get("code_challenge_method") == "S256":
        verifier = f"H({verifier})"
    return verifier == issue.get("code_challenge")


def find_successful_requests(question):
    (lines,) = extract_code_blocks(question)
    lifetime = int(re.search(r"(\d+) (?:s\.|秒内)", question.question)[1])
    active, consumed, origins = {}, set(), {}
    for line in lines:
        parameters = dict(
            re.findall(r"(\w+)=(\S+)", line), client=re.search(r"t=\d+ (\w+)", line)[1]
        )
        if "->" in line:
            code = line.split()[-1]
            active[code], origins[code] = parameters, code
            continue
        number, credential = line.split()[0], parameters.get("code") or parameters["refresh_token"]
        if credential in consumed:
            active = {k: v for k, v in active.items() if origins[k] != origins[credential]}
        issue = active.get(credential)
        if not issue or issue["client"] != parameters["client"]:
            continue
        if "refresh_token" in parameters or (
            int(parameters["t"]) <= int(issue["t"]) + lifetime
            and parameters["redirect_uri"] == issue["redirect_uri"]
            and verify_pkce(issue, parameters)
        ):
            consumed.add(credential)
            token = number.replace("#", "r")
            active[token], origins[token] = active.pop(credential), origins[credential]
            yield number


def test_targets_match_reference_solver():
    for question in generate_instances("oauth-token-requests"):
        assert (
            select_letters(question, list(find_successful_requests(question)).__contains__)
            == question.answer
        )
