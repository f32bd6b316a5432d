"""Which components of an Android app another app can reach, from the two manifests."""

from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.multiple_answer import Case, build_answer, explain_cases, sample_four_cases
from cseval.generators.types import (
    BilingualText,
    ExactValue,
    GeneratedQuestion,
    Generator,
    ResampleError,
)

_NAMES = ["Pay", "Sync", "Share", "Login", "Notes", "Backup", "Debug", "Cards", "Export", "Push"]
_PERMISSIONS = ["ex.USE", "ex.DATA", "ex.ADMIN", "ex.LINK", "ex.VIEW"]
_CALLS = {
    "activity": ["startActivity"],
    "activity-alias": ["startActivity"],
    "service": ["bindService"],
    "receiver": ["sendBroadcast"],
    "provider": ["query", "insert"],
}
_SPECIFIC = {"query": "readPermission", "insert": "writePermission"}
_LEVELS = {
    "easy": ["normal", "signature"],
    "medium": ["normal", "signature", "dangerous"],
    # "" is a permission that the app does not define, so another app can define it.
    "hard": ["normal", "signature", "dangerous", ""],
}


class Component(NamedTuple):
    tag: str
    attributes: dict[str, str]
    filtered: bool

    def format_line(self) -> str:
        start_tag = _format_start_tag(self.tag, self.attributes)
        if not self.filtered:
            return f" {start_tag}/>"
        action = _format_start_tag("action", {"name": "ex.GO"})
        return f" {start_tag}><intent-filter>{action}/></intent-filter></{self.tag}>"


def _format_start_tag(tag: str, attributes: dict[str, str]) -> str:
    return f"<{tag}" + "".join(f' android:{name}="{value}"' for name, value in attributes.items())


def _sample_component(rng: Random, tag: str, name: str, permissions: list[str]) -> Component:
    attributes = {"name": f".{name}"}
    provider = tag == "provider"
    if provider:
        attributes["authorities"] = f"ex.{name.lower()}"
    exported = rng.choice(["true"] * (7 if provider else 4) + ["false", "", ""])
    if exported:
        attributes["exported"] = exported
    if rng.random() < 0.07:
        attributes["enabled"] = "false"
    for attribute in ["permission", *(_SPECIFIC.values() if provider else ())]:
        if rng.random() < 0.5:
            attributes[attribute] = rng.choice(permissions)
    filter_probability = {"true": 0, "false": 0.6, "": 0.65}[exported]
    return Component(tag, attributes, not provider and rng.random() < filter_probability)


def _check_permission(level: str, requested: bool, consent: bool) -> tuple[bool, BilingualText]:
    if not requested:
        return False, BilingualText("which the caller never requests", "调用方未申请该权限")
    if level == "signature":
        return False, BilingualText("which needs the same signing key", "该权限要求签名相同")
    if level == "dangerous":
        return consent, BilingualText(
            f"which the user {'grants' if consent else 'denies'}",
            f"用户{'授予' if consent else '拒绝'}了该权限",
        )
    if not level:
        return True, BilingualText("which the caller itself defines", "该权限由调用方自己定义")
    return True, BilingualText("which is granted at install", "该权限在安装时即授予")


def _evaluate_call(
    component: Component,
    call: str,
    default: str | None,
    permission_results: dict[str, tuple[bool, BilingualText]],
) -> Case:
    attributes = component.attributes
    label = f"{call} → {attributes['name']}"
    if "enabled" in attributes:
        return Case(label, False, BilingualText("it is disabled", "组件已禁用"))
    if attributes.get("exported", "true" if component.filtered else "false") == "false":
        return Case(label, False, BilingualText("it is not exported", "组件未导出"))
    export_reason = BilingualText("exported", "组件已导出")
    if "exported" not in attributes:
        export_reason = BilingualText(
            "exported by its intent filter", "组件因带有 intent-filter 而导出"
        )
    guard = attributes.get(_SPECIFIC.get(call, "")) or attributes.get("permission") or default
    if not guard:
        return Case(
            label,
            True,
            BilingualText(
                f"{export_reason.en}, with no permission", f"{export_reason.zh}，且无需权限"
            ),
        )
    allowed, grant_reason = permission_results[guard]
    reason = BilingualText(
        f"{export_reason.en}, guarded by {guard}, {grant_reason.en}",
        f"{export_reason.zh}，需要 {guard}，{grant_reason.zh}",
    )
    return Case(label, allowed, reason)


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    is_easy, is_hard = difficulty == "easy", difficulty == "hard"
    levels = dict(zip(rng.sample(_PERMISSIONS, 4), _LEVELS[difficulty], strict=False))
    permissions = sorted(levels)
    requested = [name for name in permissions if rng.random() < 0.8] or permissions
    consent = rng.random() < 0.5
    permission_results = {
        name: _check_permission(levels[name], name in requested, consent) for name in permissions
    }
    default = rng.choice(permissions) if not is_easy and rng.random() < 0.7 else None

    tags = rng.choices(["activity", "service", "receiver"], k=4 if is_easy else 3)
    tags += ["provider"] * (not is_easy)
    if is_hard:
        tags = ["activity", "activity-alias", *tags[1:], "provider"]
    components = [
        _sample_component(rng, tag, name, permissions)
        for tag, name in zip(tags, rng.sample(_NAMES, len(tags)), strict=True)
    ]
    if is_hard:
        # An alias replaces its target's export and permission. What it inherits when it names no
        # permission, or when its target is disabled, is less well documented, so neither arises.
        target, alias = components[0].attributes, components[1].attributes
        target.pop("enabled", None)
        alias["targetActivity"] = target["name"]
        alias.setdefault("permission", rng.choice(permissions))

    app: list[str] = []
    caller: list[str] = []
    for name in permissions:
        attributes = {"name": name, "protectionLevel": levels[name] or "normal"}
        (app if levels[name] else caller).append(_format_start_tag("permission", attributes) + "/>")
    app.append(_format_start_tag("application", {"permission": default} if default else {}) + ">")
    app += [*(component.format_line() for component in components), "</application>"]
    caller += [_format_start_tag("uses-permission", {"name": name}) + "/>" for name in requested]
    question = BilingualText(
        f"On Android 10, an app targets API 29. Its manifest has:{format_code_block(app)}"
        "A foreground app with another signing key, installed later, "
        f"has:{format_code_block(caller)}"
        + f"The user {'grants' if consent else 'denies'} all runtime permissions. " * (not is_easy)
        + "Which of these calls by the second app, each naming its target explicitly, get through?",
        f"Android 10 上某应用以 API 29 为目标，其清单如下：{format_code_block(app)}"
        f"随后安装的另一应用签名不同，正在前台运行，其清单如下：{format_code_block(caller)}"
        + f"用户{'授予' if consent else '拒绝'}所有运行时权限。" * (not is_easy)
        + "后者显式指定组件的下列调用中，哪些能到达组件？",
    )
    cases = [
        _evaluate_call(component, call, default, permission_results)
        for component in components
        for call in _CALLS[component.tag]
    ]
    rng.shuffle(cases)
    if not is_hard:
        cases = sample_four_cases(rng, cases)
        return GeneratedQuestion(question, build_answer(cases), explain_cases(cases))

    # List every call, since four options would cover only half of the manifest.
    cases = [case._replace(label=f"C{n} {case.label}") for n, case in enumerate(cases, 1)]
    reached = [case.label.split()[0] for case in cases if case.is_correct]
    if not 2 <= len(reached) <= 6:
        raise ResampleError
    calls = format_code_block(case.label for case in cases)
    return GeneratedQuestion(
        BilingualText(
            f"{question.en}{calls}Give their ids, separated by commas.",
            f"{question.zh}{calls}写出编号，用逗号分隔。",
        ),
        ExactValue(",".join(reached)),
        explain_cases(cases),
    )


ANDROID_EXPOSURE = Generator(
    name="android-exposure",
    version=1,
    subcategory="mobile-systems",
    level="application",
    skill="code-analysis",
    scenario="vulnerability-analysis",
    topic="Exported Android components",
    source="Android developer guide, app manifest: application, activity-alias, provider and "
    "permission",
    generate_question=_generate_question,
)
