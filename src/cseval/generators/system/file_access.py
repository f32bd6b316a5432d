"""Which commands succeed on Linux: permission classes, search rights, the sticky bit and ACLs."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.multiple_answer import Case, build_answer, explain_cases, sample_four_cases
from cseval.generators.types import BilingualText, GeneratedQuestion, Generator

_USERS = ["amy", "bob", "dan", "eve", "kim", "lee", "sam"]
_GROUPS = ["dev", "ops", "hr", "audit", "web"]
_DIRECTORIES = ["app", "team", "data", "work", "share", "old"]
_FILES = ["keys", "notes", "config", "token", "report"]
# For each directory below the top one, the index of its parent.
_TREES = {"easy": [[0]], "medium": [[0, 0], [0, 1]], "hard": [[0, 0, 1], [0, 1, 1], [0, 1, 2]]}
# A directory's w comes with x, so it never matters whether one entry has to give both.
_DIRECTORY_RIGHTS = ["rwx", "rwx", "rwx", "r-x", "r-x", "--x", "r--", "---"]
_FILE_RIGHTS = ["rw-", "rw-", "r--", "r--", "-w-", "---"]


class Node(NamedTuple):
    path: str
    is_directory: bool
    owner: str
    group: str
    sticky: bool
    # By ACL tag, such as "u:" or "g:dev". Only an extended ACL has the mask, "m:".
    entries: dict[str, str]

    def format_line(self) -> str:
        mode = self.entries["u:"] + self.entries.get("m:", self.entries["g:"]) + self.entries["o:"]
        if self.sticky:
            mode = mode[:-1] + ("t" if mode[-1] == "x" else "T")
        extended = "+" * ("m:" in self.entries)
        file_type = "d" if self.is_directory else "-"
        return f"{file_type}{mode}{extended} {self.owner} {self.group} {self.path}"

    def check_access(self, user: str, groups: list[str], permission: str) -> tuple[bool, str]:
        """Whether the right is held, and the entries that decide it."""
        if user == self.owner:
            tags = ["u:"]
        elif f"u:{user}" in self.entries:
            tags = [f"u:{user}"]
        else:
            tags = ["g:"] * (self.group in groups)
            tags += [f"g:{group}" for group in groups if f"g:{group}" in self.entries]
            tags = tags or ["o:"]
        is_granted = any(permission in self.entries[tag] for tag in tags)
        if "m:" in self.entries and tags[0] not in ("u:", "o:"):
            is_granted = is_granted and permission in self.entries["m:"]
            tags.append("m:")
        return is_granted, ",".join(f"{tag}:{self.entries[tag]}" for tag in tags)


def _sample_node(
    rng: Random,
    difficulty: Difficulty,
    path: str,
    is_directory: bool,
    users: list[str],
    groups: list[str],
) -> Node:
    rights = _DIRECTORY_RIGHTS if is_directory else _FILE_RIGHTS
    owner, acl_user = rng.sample(users, 2)
    group, *others = rng.sample(groups, 3)
    entries = {"u:": rng.choice(rights[:4])}
    extended = rng.random() < {"easy": 0, "medium": 0.35, "hard": 0.75}[difficulty]
    if extended and rng.random() < 0.7:
        entries[f"u:{acl_user}"] = rng.choice(rights)
    entries["g:"] = rng.choice(rights)
    if extended:
        entries[f"g:{others[0]}"] = rng.choice(rights)
        # Never empty: Linux would then skip the ACL, unlike the algorithm of acl(5).
        entries["m:"] = rng.choice(rights[:5])
    entries["o:"] = rng.choice(rights[2:] if is_directory else rights[1:])
    sticky = is_directory and difficulty != "easy" and rng.random() < 0.4
    return Node(path, is_directory, owner, group, sticky, entries)


def _evaluate_command(
    user: str, groups: list[str], tree: dict[str, Node], verb: str, path: str, target: str
) -> tuple[Case, bool]:
    """The outcome of a command, and whether it is stopped before it reaches its directory."""
    file, parent = tree[path], tree[path.rpartition("/")[0]]
    moving, unlinking = verb == "mv", verb in ("mv", "rm -f")
    label = f"{user}$ {verb} {path}" + f" {target}/" * moving
    ends = [path, f"{target}/"] if moving else [path]
    needs = [
        (node, "x") for node in tree.values() if any(e.startswith(f"{node.path}/") for e in ends)
    ]
    if unlinking:
        needs += [(parent, "w")] + [(tree[target], "w")] * moving
    else:
        needs.append((file, "r" if verb == "cat" else "w"))
    grants = []
    for node, permission in needs:
        is_granted, entries = node.check_access(user, groups, permission)
        if not is_granted:
            reason = BilingualText(
                f"no {permission} on {node.path} ({entries})",
                f"对 {node.path} 没有 {permission} 权限（{entries}）",
            )
            return Case(label, False, reason), permission == "x"
        grants.append(f"{node.path} {permission} ({entries})")
    if unlinking and parent.sticky and user not in (file.owner, parent.owner):
        reason = BilingualText(
            f"{parent.path} is sticky, and {user} owns neither it nor the file",
            f"{parent.path} 设有粘滞位，而 {user} 既不是该目录也不是该文件的属主",
        )
        return Case(label, False, reason), False
    granted = ", ".join(grants)
    return Case(
        label, True, BilingualText(f"allowed by {granted}", f"所需权限齐备：{granted}")
    ), False


def _sample_cases(
    rng: Random, difficulty: Difficulty, tree: dict[str, Node], members: dict[str, list[str]]
) -> Iterator[Case]:
    verbs = ["cat", "truncate -cs0", "rm -f"] + ["mv", "mv"] * (difficulty == "hard")
    files = [path for path, node in tree.items() if not node.is_directory]
    directories = [path for path, node in tree.items() if node.is_directory]
    blocked = False
    for _ in range(30):
        user, path = rng.choice(list(members)), rng.choice(files)
        target = rng.choice(
            [directory for directory in directories if directory != path.rpartition("/")[0]]
        )
        case, fails_on_search = _evaluate_command(
            user, members[user], tree, rng.choice(verbs), path, target
        )
        # At hard difficulty, every case depends on an ACL mask or the sticky bit.
        if difficulty == "hard" and not any(
            keyword in case.reason.en for keyword in ("m::", "sticky")
        ):
            continue
        # At most one case fails on search permission, so the others test different rules.
        if not (fails_on_search and blocked):
            yield case
        blocked |= fails_on_search


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    users, groups = rng.sample(_USERS, 3 + (difficulty == "hard")), rng.sample(_GROUPS, 3)
    members = {user: rng.sample(groups, rng.randint(1, 2)) for user in users}
    names = rng.sample(_DIRECTORIES, 4)
    directories = [f"/{names.pop()}"]
    for parent in rng.choice(_TREES[difficulty]):
        directories.append(f"{directories[parent]}/{names.pop()}")
    files = [
        f"{rng.choice(directories[1:])}/{name}" for name in rng.sample(_FILES, len(directories))[:3]
    ]
    tree = {
        path: _sample_node(rng, difficulty, path, path in directories, users, groups)
        for path in sorted(directories + files)
    }
    ids = format_code_block(
        f"{user} : {' '.join(user_groups)}" for user, user_groups in members.items()
    )
    modes = format_code_block(node.format_line() for node in tree.values())
    acls = [
        f"{path} " + ",".join(f"{tag}:{rights}" for tag, rights in node.entries.items())
        for path, node in tree.items()
        if "m:" in node.entries
    ]
    question = BilingualText(
        f"Unprivileged users of a Linux workstation, with their groups:{ids}"
        f"Mode, owner and group of some paths on one file system (/ has mode 755):{modes}"
        + f"Their POSIX ACLs:{format_code_block(acls)}" * bool(acls)
        + "Each command starts from this state. Which succeed?",
        f"某 Linux 工作站的普通用户及其所属组：{ids}"
        f"同一文件系统中各路径的权限、属主和属组（/ 的权限为 755）：{modes}"
        + f"POSIX ACL 如下：{format_code_block(acls)}" * bool(acls)
        + "每条命令都从此状态开始执行。哪些会成功？",
    )
    cases = sample_four_cases(rng, _sample_cases(rng, difficulty, tree, members))
    return GeneratedQuestion(question, build_answer(cases), explain_cases(cases))


FILE_ACCESS = Generator(
    name="unix-file-access",
    version=1,
    subcategory="desktop-systems",
    level="ability",
    skill="reasoning",
    topic="Effective file access on Linux",
    source="acl(5), access check algorithm; path_resolution(7); unlink(2); rename(2)",
    generate_question=_generate_question,
)
