"""Which services ship a vulnerable library, from SPDX relationships, an OSV range and VEX."""

import json
from itertools import pairwise
from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.types import (
    BilingualText,
    ExactValue,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

_SERVICES = ["shop", "billing", "search", "portal", "mail", "admin", "report", "chat"]
_LIBRARIES = ["libnet", "libform", "libauth", "libview", "libjob", "libdoc", "libmap", "libsync"]
_VULNERABLE_PACKAGES = ["zipkit", "yamlkit", "imgkit", "xmlkit"]
# Service count, library count per layer, vulnerable package versions, and extra edges.
_SHAPES = {"easy": (4, [2], 3, 1), "medium": (5, [3, 2], 4, 2), "hard": (6, [3, 3, 2], 5, 5)}
_SHIPPED = ["DEPENDS_ON", "DEPENDS_ON", "CONTAINS", "STATIC_LINK", "RUNTIME_DEPENDENCY_OF"]
_UNSHIPPED = ["DEV_DEPENDENCY_OF", "TEST_DEPENDENCY_OF", "BUILD_TOOL_OF"]


class Edge(NamedTuple):
    user: str
    relation: str
    used: str

    def format_line(self) -> str:
        parts = reversed(self) if self.relation.endswith("_OF") else self
        return " ".join(parts)


def _sample_advisory(
    rng: Random, difficulty: Difficulty
) -> tuple[list[dict[str, str]], dict[str, bool]]:
    """OSV events, and whether each version on or beside a boundary is affected."""
    events = []
    affected: dict[str, bool] = {}
    first = rng.randint(1, 6)
    for major in range(first, first + 1 + (difficulty != "easy")):
        low, high = rng.randint(2, 8), rng.randint(9, 12)
        inclusive = rng.random() < 0.5 and difficulty == "easy"
        start, end = f"{major}.{low}.0", f"{major}.{high}.1"
        events += [{"introduced": start}, {"last_affected" if inclusive else "fixed": end}]
        affected |= {f"{major}.{low - 1}.9": False, start: True, f"{major}.{high}.0": True}
        affected |= {end: inclusive, f"{major}.{high}.10": False}
        if difficulty == "hard":
            affected |= {f"{start}-rc.1": False, f"{end}-rc.1": True}
    return events, affected


def _sample_edges(
    rng: Random, difficulty: Difficulty, layers: list[list[str]], extra: int
) -> list[Edge]:
    pairs = []
    for upper, lower in pairwise(layers):
        # Every node gets an edge to the layer below, and one from the layer above.
        users, used = rng.sample(upper, len(upper)), rng.sample(lower, len(lower))
        size = max(len(users), len(used))
        pairs += [(users[n % len(users)], used[n % len(used)]) for n in range(size)]
    for _ in range(extra):
        above, below = sorted(rng.sample(range(len(layers)), 2))
        pairs.append((rng.choice(layers[above]), rng.choice(layers[below])))
    shipped = _SHIPPED[:3] if difficulty == "easy" else _SHIPPED
    edges = [
        Edge(user, rng.choice(_UNSHIPPED if rng.random() < 0.2 else shipped), used)
        for user, used in dict.fromkeys(pairs)
    ]
    rng.shuffle(edges)
    return edges


def _find_exposure_paths(
    layers: list[list[str]], edges: list[Edge], vulnerable: list[str], cleared: list[str]
) -> dict[str, str]:
    """A dependency path to a vulnerable version from each service that has one."""
    paths = {node: node for node in vulnerable}
    for layer in reversed(layers[:-1]):
        for user, relation, used in edges:
            if user in layer and user not in cleared and relation in _SHIPPED and used in paths:
                paths.setdefault(user, f"{user} → {paths[used]}")
    return {service: paths[service] for service in layers[0] if service in paths}


def _sample_vex_statements(rng: Random, products: list[str]) -> tuple[list[str], list[str]]:
    """Shuffled, dated VEX statements, and the products whose latest status is not_affected."""
    subjects = rng.sample(products, 2)
    lines = []
    latest: dict[str, str] = {}
    for day, product in zip(sorted(rng.sample(range(1, 29), 4)), subjects * 2, strict=True):
        unresolved_statuses = ["affected", "under_investigation"]
        status = rng.choice(unresolved_statuses + ["not_affected"] * 2)
        if latest.get(product) == status:
            continue
        latest[product] = status
        lines.append(f"03-{day:02} {product} {status}")
    rng.shuffle(lines)
    return lines, [product for product, status in latest.items() if status == "not_affected"]


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    count, widths, copies, extra = _SHAPES[difficulty]
    package = rng.choice(_VULNERABLE_PACKAGES)
    events, affected = _sample_advisory(rng, difficulty)
    versions = {
        f"{package}-{version}": affected[version] for version in rng.sample(list(affected), copies)
    }
    libraries = rng.sample(_LIBRARIES, sum(widths))
    layers = [sorted(rng.sample(_SERVICES, count))]
    layers += [[libraries.pop() for _ in range(width)] for width in widths] + [list(versions)]
    edges = _sample_edges(rng, difficulty, layers, extra)
    vulnerable = [node for node in versions if versions[node]]

    vex, cleared = BilingualText("", ""), list[str]()
    if difficulty == "hard":
        lines, cleared = _sample_vex_statements(rng, layers[1] + layers[2])
        vex = BilingualText(
            f"VEX statements for it (date, product, status):{format_code_block(lines)}"
            "If a product's latest status is not_affected, ignore paths through it. ",
            f"相关 VEX 声明（日期、产品、状态）：{format_code_block(lines)}"
            "若某产品的最新状态为 not_affected，则忽略经过它的路径。",
        )
    exposure_paths = _find_exposure_paths(layers, edges, vulnerable, cleared)
    if not 1 + (difficulty != "easy") <= len(exposure_paths) < count:
        raise ResampleError
    # The VEX statements must affect the answer in most instances.
    vex_has_no_effect = (
        exposure_paths.keys() == _find_exposure_paths(layers, edges, vulnerable, []).keys()
    )
    if difficulty == "hard" and vex_has_no_effect and rng.random() < 0.9:
        raise ResampleError

    graph = format_code_block(edge.format_line() for edge in edges)
    advisory = format_code_block(
        [json.dumps({"type": "SEMVER", "events": events}, separators=(",", ":"))]
    )
    services, paths = ", ".join(layers[0]), "; ".join(exposure_paths.values())
    return GeneratedQuestion(
        BilingualText(
            f"SPDX relationships from an SBOM:{graph}"
            f"The OSV range for a new flaw in {package}:{advisory}{vex.en}"
            "Development, test and build-tool dependencies are not shipped; all others are. "
            f"Which of the services ({services}) ship an affected version, directly or "
            "transitively? Separate the names with commas.",
            f"某 SBOM 中的 SPDX 关系：{graph}{package} 新漏洞的 OSV 范围：{advisory}{vex.zh}"
            "开发、测试依赖和构建工具不随产品交付，其余均交付。"
            f"服务 {services} 中，哪些直接或间接带有受影响版本？名称用逗号分隔。",
        ),
        ExactValue(",".join(exposure_paths)),
        BilingualText(
            f"Affected: {', '.join(vulnerable)}. "
            + f"VEX clears {', '.join(cleared)}. " * bool(cleared)
            + f"Shipped paths: {paths}. The other services have no such path.",
            f"受影响版本：{', '.join(vulnerable)}。"
            + f"VEX 排除了 {', '.join(cleared)}。" * bool(cleared)
            + f"交付路径：{paths}。其他服务没有这样的路径。",
        ),
    )


SBOM_EXPOSURE = Generator(
    name="sbom-exposure",
    version=1,
    subcategory="supply-chain-response",
    level="application",
    skill="reasoning",
    scenario="vulnerability-analysis",
    topic="Tracing an advisory through an SBOM",
    source="SPDX 2.3, clause 11; OSV schema, ranges; Semantic Versioning 2.0.0; OpenVEX",
    generate_question=_generate_question,
)
