"""What pip installs when a public index is added to an internal one: dependency confusion."""

from functools import cache
from random import Random
from typing import NamedTuple

from packaging.specifiers import Specifier
from packaging.version import Version

from cseval.core.question import Difficulty, Fields
from cseval.generators.bilingual_text import format_code_block, join_sentences
from cseval.generators.types import (
    BilingualText,
    Extraction,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

_NAMES = ["auth", "core", "log", "config", "client", "cache", "queue", "schema"]
# How many releases each package in the chain of dependencies has.
_RELEASES = {"easy": [7], "medium": [5, 6], "hard": [6, 6, 7]}
# Values below and above 10, where version order differs from string order.
_MINORS = [2, 4, 9, 10, 11]
_parse_version, _parse_specifier = cache(Version), cache(Specifier)


class Release(NamedTuple):
    version: str
    origin: str
    yanked: bool
    python: int | None
    # The specifier for the next package in the chain.
    needs: str

    def format_line(self, dependency: str) -> str:
        notes = ["yanked"] * self.yanked + [f"python>=3.{self.python}"] * bool(self.python)
        notes += [f"needs {dependency}{self.needs}"] * bool(self.needs)
        return " ".join([f" {self.version}", self.origin, *notes])


def _sample_specifier(rng: Random, major: int) -> str:
    low, high = sorted(rng.sample(_MINORS, 2))
    return rng.choice(
        [
            f"~={major}.{low}",
            f"~={major}.{high}.0",
            f">={major}.{low}",
            f"=={major}.*",
            f"<{major}.{high}",
            f">={major}.{low},<{major + 1}",
        ]
    )


def _sample_releases(rng: Random, count: int, major: int, next_major: int | None) -> list[Release]:
    releases: dict[str, Release] = {}
    while len(releases) < count:
        suffix = rng.choice(["", "", "", "", "rc1", ".dev1", ".post1"])
        version = f"{major}.{rng.choice(_MINORS)}.{rng.randrange(2)}{suffix}"
        index = rng.choice(["internal", "public"])
        if rng.random() < 0.12:
            version, index = f"{rng.choice([major + 1, 99])}.0.0{suffix}", "public"
        releases[version] = Release(
            version,
            index,
            yanked=rng.random() < 0.14,
            python=rng.choice([9, 11, 13]) if rng.random() < 0.25 else None,
            needs=_sample_specifier(rng, next_major) if next_major else "",
        )
    return list(releases.values())


def _explain_rejection(
    release: Release, specifiers: list[str], python: int
) -> BilingualText | None:
    for clause in specifiers:
        if not _parse_specifier(clause).contains(_parse_version(release.version), prereleases=True):
            return BilingualText(f"fails {clause}", f"不满足 {clause}")
    if release.yanked:
        return BilingualText("is yanked", "已撤回")
    if release.python and release.python > python:
        return BilingualText("needs a newer Python", "要求更新的 Python")
    if _parse_version(release.version).is_prerelease and not any(
        "rc" in specifier for specifier in specifiers
    ):
        return BilingualText("is a pre-release", "是预发布版本")
    return None


class Resolver(NamedTuple):
    packages: dict[str, list[Release]]
    constraints: dict[str, str]
    python: int
    steps: list[BilingualText]

    def resolve_releases(self, names: list[str], needs: str) -> list[Release] | None:
        if not names:
            return []
        name = names[0]
        specifiers = [
            candidate for candidate in (*needs.split(","), self.constraints.get(name)) if candidate
        ]
        newest = sorted(
            self.packages[name],
            key=lambda candidate: _parse_version(candidate.version),
            reverse=True,
        )
        withheld = False
        for release in newest:
            label = f"{name} {release.version}"
            if rejection := _explain_rejection(release, specifiers, self.python):
                withheld |= rejection.en == "is a pre-release"
                self.steps.append(
                    BilingualText(f"{label} {rejection.en}.", f"{label} {rejection.zh}。")
                )
                continue
            self.steps.append(BilingualText(f"Try {label}.", f"尝试 {label}。"))
            if (rest := self.resolve_releases(names[1:], release.needs)) is not None:
                return [release, *rest]
        # Without a usable final release, the pre-release fallback depends on the pip version.
        if withheld:
            raise ResampleError
        self.steps.append(
            BilingualText(f"No {name} fits: backtrack.", f"{name} 无可用版本，回溯。")
        )
        return None


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    counts = _RELEASES[difficulty]
    names = [f"corp-{name}" for name in rng.sample(_NAMES, len(counts))]
    majors = [rng.randint(1, 6) for _ in names]
    packages = {
        name: _sample_releases(rng, count, major, next_major)
        for name, count, major, next_major in zip(
            names, counts, majors, [*majors[1:], None], strict=True
        )
    }
    needs = _sample_specifier(rng, majors[0])
    if difficulty == "hard" and rng.random() < 0.4:
        needs = f">={majors[0]}.2.0rc1,<{majors[0] + 1}"
    constraints = {}
    if difficulty != "easy":
        floor = f">={majors[-1]}.{rng.choice(_MINORS[1:4])}"
        constraints[names[-1]] = rng.choice([floor, f"!={majors[-1]}.{rng.choice(_MINORS)}.*"])
    resolver = Resolver(packages, constraints, rng.choice([10, 11, 12]), [])
    chosen = resolver.resolve_releases(names, needs)
    # Enough releases must be rejected that selecting the newest is incorrect.
    if not chosen or len(resolver.steps) < len(names) * 3 - 1:
        raise ResampleError

    main, extra = rng.choice([("internal", "public")] * 3 + [("public", "internal")])
    setup = [
        f"$ pip install '{names[0]}{needs}'{' -c c.txt' * bool(constraints)} \\",
        f" -i https://{main}.example --extra-index-url https://{extra}.example",
    ]
    for name, clause in constraints.items():
        setup += ["$ cat c.txt", name + clause]
    listing = []
    for name, dependency in zip(names, [*names[1:], ""], strict=True):
        listing += [name, *(release.format_line(dependency) for release in packages[name])]
    selected = dict(zip(names, chosen, strict=True))
    fields: Fields = {name: release.version for name, release in selected.items()}
    fields["from_public"] = [name for name in names if selected[name].origin == "public"] or [
        "none"
    ]
    result = ", ".join(
        f"{name} {release.version} ({release.origin})" for name, release in selected.items()
    )
    chained, steps = len(names) > 1, join_sentences(resolver.steps)
    return GeneratedQuestion(
        BilingualText(
            "You are checking a build for dependency confusion. In a fresh Python "
            f"3.{resolver.python} environment it runs:{format_code_block(setup)}"
            f"The two indexes hold these wheels:{format_code_block(listing)}"
            + "pip takes the newest workable release of a package, then of its dependency. "
            * chained
            + "Give the version installed for each package, and as from_public the names of those "
            "taken from the public index (or none).",
            f"排查某构建的依赖混淆风险。它在全新的 Python 3.{resolver.python} 环境中运行："
            f"{format_code_block(setup)}两个索引中的 wheel 如下：{format_code_block(listing)}"
            + "pip 先为上层包选取可行的最新版本，再为其依赖选取。"
            * chained
            + "给出各包安装的版本，"
            "并在 from_public 中列出取自 public 索引的包名（没有则写 none）。",
        ),
        Extraction(fields),
        BilingualText(
            "pip pools both indexes, preferring neither, and goes from the newest version down. "
            f"{steps.en} Installed: {result}.",
            "pip 合并两个索引的候选版本，不分优先级，从最新版本往下找。"
            f"{steps.zh}最终安装：{result}。",
        ),
    )


PIP_RESOLUTION = Generator(
    name="pip-resolution",
    version=1,
    subcategory="package-security",
    level="application",
    skill="reasoning",
    topic="Dependency confusion and version resolution",
    source="pip documentation, pip install and dependency resolution; PEP 440; PEP 592",
    generate_question=_generate_question,
)
