import re

from packaging.version import Version

from tests.support.generated_questions import generate_instances

CLASSES = {
    "CWE-22": "folder|目录",
    "CWE-78": "shell",
    "CWE-79": "script|脚本",
    "CWE-89": "database|数据库",
    "CWE-352": "forms|表单",
    "CWE-502": "Java",
    "CWE-918": "URL",
}
VERSION = r"\d+\.\d+\.\d+"


def extract_domains(text):
    return [name + ".example" for name in re.findall(r"([a-z]+)\[\.\]example", text)]


def solve_question(text):
    _, *entries, prompt = text.split("\n")
    installed_version = Version(re.search(VERSION, prompt)[0])
    first, needed, exploited, servers = {}, [], None, set()
    for entry in entries:
        if cve := re.search(r"CVE-2099-\d+", entry):
            original = first.setdefault(cve[0], entry)
            feature = re.search(r"(?:only with|仅限启用) (\w+)", original)
            if not feature or feature[1] in prompt:
                needed += map(Version, re.findall(VERSION, entry))
            if re.search("breach|[Ii]ntru|入侵", entry):
                exploited = cve[0]
        for clause in re.split(r"\. |[;；。]", entry):
            if re.search("orders|指令", clause):
                servers.update(extract_domains(clause))
            elif re.search("in error|误报", clause):
                servers.remove(*extract_domains(clause))
    (cwe,) = [name for name, words in CLASSES.items() if re.search(words, first[exploited])]
    upgrade = max(
        version for version in needed if version.release[:2] == installed_version.release[:2]
    )
    assert upgrade > installed_version
    return {"exploited_cve": exploited, "cwe": cwe, "c2": servers, "upgrade_to": str(upgrade)}


def test_targets_match_reference_solver():
    for question in generate_instances("advisory-fields"):
        assert solve_question(question.question) == question.answer | {
            "c2": set(question.answer["c2"])
        }
