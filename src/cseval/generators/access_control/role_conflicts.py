"""Who breaks separation of duties after a run of PostgreSQL GRANT and REVOKE statements."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.access_control._accounts import ACCOUNTS
from cseval.generators.bilingual_text import format_code_block, join_sentences
from cseval.generators.types import (
    BilingualText,
    ExactValue,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

# How many users, group roles and revocations there are.
_SIZES = {"easy": (4, 4, 0), "medium": (5, 6, 2), "hard": (8, 9, 4)}
_GROUPS = ("audit", "clerk", "finance", "lead", "manager", "office", "ops", "sales", "staff")
_DUTIES = [("vendors", "payments"), ("orders", "approvals"), ("changes", "reviews")]
_RULES = {
    "easy": BilingualText("", ""),
    "medium": BilingualText(
        " Nobody uses SET ROLE. Privileges pass only along memberships with INHERIT.",
        "无人使用 SET ROLE。权限只沿带 INHERIT 的成员关系传递。",
    ),
    "hard": BilingualText(
        " A user may SET ROLE, as often as needed, to any role reached along memberships that all "
        "have SET. The current role has its own privileges and those of roles reached along "
        "memberships that all have INHERIT.",
        "若通往某角色的成员关系链每一环都带 SET，用户即可用 SET ROLE 切换到该角色，次数不限；"
        "当前角色除自身权限外，还沿每一环都带 INHERIT 的链继承权限。",
    ),
}


class Options(NamedTuple):
    inherit: bool = True
    switch: bool = True

    def format_clause(self) -> str:
        off = ["INHERIT FALSE"] * (not self.inherit) + ["SET FALSE"] * (not self.switch)
        return f" WITH {', '.join(off)}" if off else ""


_OPTIONS = {
    "easy": [Options()],
    "medium": [Options()] * 4 + [Options(inherit=False)],
    "hard": [Options(), Options(inherit=False), Options(switch=False)],
}
Memberships = dict[str, dict[str, Options]]


def _find_role_paths(memberships: Memberships, user: str, switching: bool) -> dict[str, str]:
    """Map each role whose privileges `user` can use to one membership path."""
    paths = {user: user}
    # Switching comes first: a role that is only inherited can't be switched from.
    for by_switch in (True, False) if switching else (False,):
        queue = list(paths)
        for member in queue:
            for role, options in memberships[member].items():
                if role not in paths and (options.switch if by_switch else options.inherit):
                    paths[role] = f"{paths[member]} {'⇒' if by_switch else '→'} {role}"
                    queue.append(role)
    return paths


def _revoke_membership(rng: Random, memberships: Memberships, member: str) -> str:
    direct = memberships[member]
    indirect = [role for parent in direct for role in memberships[parent]]
    # Revoking a role that is held only through another changes nothing.
    role = rng.choice(indirect if indirect and rng.random() < 0.4 else list(direct))
    if role in direct and direct[role].inherit and rng.random() < 0.4:
        direct[role] = direct[role]._replace(inherit=False)
        return f"REVOKE INHERIT OPTION FOR {role} FROM {member};"
    direct.pop(role, None)
    return f"REVOKE {role} FROM {member};"


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    user_count, group_count, revocations = _SIZES[difficulty]
    users, groups = sorted(rng.sample(ACCOUNTS, user_count)), rng.sample(_GROUPS, group_count)
    first, second = tables = rng.choice(_DUTIES)
    holders = dict(zip(tables, groups, strict=False))
    privileges = [f"GRANT INSERT ON {table} TO {role};" for table, role in holders.items()]
    privileges.append(f"GRANT SELECT ON {first}, {second} TO {rng.choice(groups[2:])};")

    # A group joins only earlier groups, since PostgreSQL rejects cyclic membership.
    memberships: Memberships = {role: {} for role in groups + users}
    grants = []
    for rank, member in enumerate(groups[2:] + users, 2):
        pool = groups[max(0, rank - 4) : rank] if member in groups else groups[-6:]
        for role in rng.sample(pool, rng.choice([1, 2] if member in groups else [1, 2, 2])):
            memberships[member][role] = options = rng.choice(_OPTIONS[difficulty])
            grants.append(f"GRANT {role} TO {member}{options.format_clause()};")
    rng.shuffle(grants)
    for member in rng.sample(groups[2:] + users, revocations):
        grants.append(_revoke_membership(rng, memberships, member))

    paths = {user: _find_role_paths(memberships, user, difficulty == "hard") for user in users}
    violators = [user for user in users if all(role in paths[user] for role in holders.values())]
    if not 0 < len(violators) < user_count - (difficulty != "easy"):
        raise ResampleError
    notes = [
        BilingualText(
            f"Writing needs {groups[0]} and {groups[1]} (→ inherits, ⇒ SET ROLE).",
            f"写入分别需要 {groups[0]} 和 {groups[1]}（→ 为继承，⇒ 为 SET ROLE）。",
        )
    ]
    for user in users:
        if missing := [role for role in holders.values() if role not in paths[user]]:
            notes.append(
                BilingualText(
                    f"{user} can't use {' or '.join(missing)}.",
                    f"{user} 无法使用 {'、'.join(missing)}。",
                )
            )
        else:
            role_paths = [paths[user][role] for role in holders.values()]
            notes.append(BilingualText("; ".join(role_paths) + ".", "；".join(role_paths) + "。"))

    script, rule = format_code_block(privileges + grants), _RULES[difficulty]
    return GeneratedQuestion(
        BilingualText(
            "On PostgreSQL 16, a superuser who owns the tables runs this script. All roles were "
            "created with default attributes and had no grants. A membership has INHERIT and SET "
            f"unless they are turned off.{rule.en}{script}"
            f"Under separation of duties, no user may be able to insert into both {first} and "
            f"{second}, even at different times. Which of {', '.join(users)} break this rule? "
            "Separate the names with commas.",
            "在 PostgreSQL 16 中，身为表属主的超级用户执行以下脚本。各角色均按默认属性创建，"
            f"此前没有任何授权；成员关系默认带 INHERIT 和 SET。{rule.zh}{script}"
            f"职责分离要求同一用户不能既可向 {first} 又可向 {second} 插入数据（即使不在同一时刻）。"
            f"{', '.join(users)} 中谁违反了该要求？用逗号分隔。",
        ),
        ExactValue(", ".join(violators)),
        join_sentences(notes),
    )


ROLE_CONFLICTS = Generator(
    name="role-conflicts",
    version=1,
    subcategory="permission-management",
    level="ability",
    skill="reasoning",
    topic="Role inheritance and separation of duties",
    source="PostgreSQL 16 manual: Role Membership, GRANT, REVOKE and SET ROLE",
    generate_question=_generate_question,
)
