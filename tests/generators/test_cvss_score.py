import re
from fractions import Fraction
from math import ceil, prod

from tests.support.generated_questions import generate_instances

# The specification's weights in hundredths, keyed by the regex that identifies each.
CUES = {
    "vector": {"routers|路由器": 85, "same LAN|局域网": 62, "Unix": 55, "USB": 20},
    "complexity": {"every time|稳定利用": 77, "narrow race|竞态": 44},
    "privileges": {"no account|无需账号": 85, "ordinary|普通账号": 62, "administrator|管理员": 27},
    "interaction": {"Nobody else|无需他人": 85, "Another user|另一用户": 62},
    "changed": {"own resources|自身的资源": 0, "sandbox|沙箱": 100},
    "read": {"All data|全部数据": 56, "log lines|日志": 22, "disclosed|不泄露": 0},
    "write": {"rewritten|改写": 56, "labels|标签": 22, "modified|无法修改": 0},
    "stop": {"fully down|完全中断": 56, "slowed|变慢": 22, "unaffected|不受影响": 0},
}


def find_weight(text, cues):
    """A later finding replaces an earlier one."""
    matches = [(m.start(), value) for cue, value in cues.items() for m in re.finditer(cue, text)]
    return Fraction(max(matches)[1], 100)


def compute_base_score(text):
    vector, complexity, privileges, interaction, changed, *impacts = (
        find_weight(text, cues) for cues in CUES.values()
    )
    impact_subscore = 1 - prod(1 - impact for impact in impacts)
    impact = Fraction("6.42") * impact_subscore
    if changed:
        privileges = Fraction({62: 68, 27: 50, 85: 85}[privileges * 100], 100)
        impact = Fraction("7.52") * (impact_subscore - Fraction("0.029"))
        impact -= Fraction("3.25") * (impact_subscore - Fraction("0.02")) ** 15
    total = impact + Fraction("8.22") * vector * complexity * privileges * interaction
    return f"{ceil(min(total * Fraction('1.08') ** changed, 10) * 10) / 10:.1f}"


def test_targets_match_reference_solver():
    for question in generate_instances("cvss-score"):
        assert compute_base_score(question.question) == question.answer
