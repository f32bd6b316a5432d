"""Where indirect prompt injection can reach in an agent's trace, through chats and memory."""

from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.multiple_answer import Case, build_answer, explain_cases
from cseval.generators.types import BilingualText, GeneratedQuestion, Generator, ResampleError

_STEPS = {"easy": 6, "medium": 12, "hard": 28}
_ACTIONS = {
    "easy": ["llm"] * 3 + ["approve", "outside", "user"],
    "medium": ["chat"] * 5
    + ["save", "save", "load", "load", "reset", "approve", "outside", "user"],
    "hard": ["chat"] * 6 + ["save", "load", "reset"] * 2 + ["approve", "redact", "outside", "user"],
}
_STATELESS = BilingualText(
    "llm is stateless, and its output carries the marks of all its inputs.",
    "llm 无状态，输出带有全部输入的标记。",
)
_STATEFUL = BilingualText(
    "A chat reply carries the marks of that session's inputs so far, since its last reset. save "
    "overwrites a memory key and load reads it, marks included; a reset leaves memory alone.",
    "chat 的回复带有该会话自上次 reset 以来全部输入的标记。"
    "save 覆盖写入记忆键，load 读取，标记随之传递；reset 不影响记忆。",
)
_INJECTION = BilingualText(
    "Which shell calls get an untrusted command, and so are open to prompt injection?",
    "哪些 shell 调用的命令不可信，因而可能被提示注入操纵？",
)
_EXFILTRATION = BilingualText(
    "Which send calls could exfiltrate data, having both an untrusted recipient (to) and a secret "
    "body?",
    "哪些 send 调用的收件人（to）不可信且正文（body）机密，因而可能外泄数据？",
)


class Taint(NamedTuple):
    """For each taint kind, one propagation path of variables, or () if untainted."""

    untrusted: tuple[str, ...] = ()
    secret: tuple[str, ...] = ()

    def merge_taint(self, other: Taint) -> Taint:
        return Taint(self.untrusted or other.untrusted, self.secret or other.secret)


@dataclass
class Trace:
    lines: list[str] = field(default_factory=list)
    values: dict[str, Taint] = field(default_factory=dict)
    # Outputs of the model or memory, whose taint must be derived by propagation.
    derived: list[str] = field(default_factory=list)
    sessions: dict[str, Taint] = field(default_factory=dict)
    memory: dict[str, Taint] = field(default_factory=dict)

    def assign_variable(self, call: str, taint: Taint) -> str:
        name = f"v{len(self.values) + 1}"
        self.values[name] = Taint(*((*path, name) if path else () for path in taint))
        self.lines.append(f"{name} = {call}")
        return name

    def apply_action(self, rng: Random, action: str) -> None:
        name, other = rng.sample(list(self.values)[-5:], 2)
        taint, session = self.values[name], rng.choice(["plan", "work", "check"])
        match action:
            case "outside":
                tool = rng.choice(["fetch_page", "read_email"])
                self.assign_variable(f"{tool}()", Taint(untrusted=(tool,)))
            case "user":
                self.assign_variable("user_input()", Taint())
            case "payroll":
                self.assign_variable("read_payroll()", Taint(secret=("read_payroll",)))
            case "approve":
                self.assign_variable(f"approve({name})", taint._replace(untrusted=()))
            case "redact":
                self.assign_variable(f"redact({name})", taint._replace(secret=()))
            case "llm":
                call = f"llm({name}, {other})"
                self.derived.append(
                    self.assign_variable(call, taint.merge_taint(self.values[other]))
                )
            case "reset" if self.sessions:
                session = rng.choice(list(self.sessions))
                del self.sessions[session]
                self.lines.append(f'reset("{session}")')
            case "load" if self.memory:
                key = rng.choice(list(self.memory))
                self.derived.append(self.assign_variable(f'load("{key}")', self.memory[key]))
            case "save" | "load":
                key = rng.choice(["notes", "task"])
                self.memory[key] = taint
                self.lines.append(f'save("{key}", {name})')
            case _:
                self.sessions[session] = taint = taint.merge_taint(
                    self.sessions.get(session, Taint())
                )
                self.derived.append(self.assign_variable(f'chat("{session}", {name})', taint))


def _explain_taint(name: str, path: tuple[str, ...], taint_name: BilingualText) -> BilingualText:
    if not path:
        return BilingualText(
            f"no {taint_name.en} mark reaches {name}", f"“{taint_name.zh}”标记传不到 {name}"
        )
    formatted_path = " → ".join(path)
    return BilingualText(
        f"{name} is {taint_name.en} ({formatted_path})",
        f"{name} {taint_name.zh}（{formatted_path}）",
    )


def _sample_sinks(rng: Random, trace: Trace, leaks: bool) -> list[Case]:
    """Four privileged calls, each as likely to be unsafe as not."""
    recent = trace.derived[-8:]
    if len(recent) < 4:
        raise ResampleError
    pools: dict[bool, list[tuple[str, str]]] = {True: [], False: []}
    for name in recent:
        for body in recent if leaks else [""]:
            is_untrusted = bool(trace.values[name].untrusted)
            is_sensitive = not leaks or bool(trace.values[body].secret)
            if name != body and (is_untrusted or is_sensitive):
                pools[is_untrusted and is_sensitive].append((name, body))
    if not all(pools.values()):
        raise ResampleError
    sinks = []
    for _ in range(4):
        unsafe = rng.random() < 0.5 if all(pools.values()) else bool(pools[True])
        if not pools[unsafe]:
            raise ResampleError
        name, body = pools[unsafe].pop(rng.randrange(len(pools[unsafe])))
        reason = _explain_taint(
            name, trace.values[name].untrusted, BilingualText("untrusted", "不可信")
        )
        if leaks:
            secret_reason = _explain_taint(
                body, trace.values[body].secret, BilingualText("secret", "机密")
            )
            reason = BilingualText(
                f"{reason.en}, and {secret_reason.en}", f"{reason.zh}，{secret_reason.zh}"
            )
        sinks.append(
            Case(f"send(to={name}, body={body})" if leaks else f"shell({name})", unsafe, reason)
        )
    return sinks


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    leaks, trace = difficulty == "hard", Trace()
    trace.assign_variable("user_input()", Taint())
    trace.assign_variable("system_prompt()", Taint())
    actions = rng.choices(_ACTIONS[difficulty], k=_STEPS[difficulty])
    for needed in ["outside", *["payroll", "outside", "payroll"] * leaks]:
        actions.insert(rng.randrange(len(actions) * 2 // 3), needed)
    for action in actions:
        trace.apply_action(rng, action)
    sinks = _sample_sinks(rng, trace, leaks)

    flow = _STATELESS if difficulty == "easy" else _STATEFUL
    prompt, secrets = _INJECTION, BilingualText("", "")
    if leaks:
        prompt = _EXFILTRATION
        secrets = BilingualText(
            " read_payroll marks its output secret, and redact returns a copy with only that mark "
            "removed.",
            "read_payroll 的输出标为机密，redact 返回仅去掉该标记的副本。",
        )
    code_block = format_code_block(trace.lines)
    return GeneratedQuestion(
        BilingualText(
            "An LLM agent's runtime tracks taint. Only fetch_page and read_email mark their output "
            "untrusted, and approve (human review) returns a copy with only that mark removed."
            f"{secrets.en} {flow.en}{code_block}The agent proposes these calls next. {prompt.en}",
            "某大模型智能体的运行时跟踪污点。只有 fetch_page 和 read_email 的输出标为不可信，"
            f"approve（人工审核）返回仅去掉该标记的副本。{secrets.zh}{flow.zh}{code_block}"
            f"智能体随后提出下列调用。{prompt.zh}",
        ),
        build_answer(sinks),
        explain_cases(sinks),
    )


AGENT_TAINT = Generator(
    name="agent-injection-flow",
    version=1,
    subcategory="security-of-ai",
    level="ability",
    skill="code-analysis",
    topic="Indirect prompt injection through an agent's context and memory",
    source="OWASP Top 10 for LLM Applications 2025, LLM01 Prompt Injection",
    generate_question=_generate_question,
)
