"""An environment: close the listening ports that no client uses."""

from typing import ClassVar

import msgspec

from cseval import Budget, Environment, SubmissionScore, Tool, ToolError

_INSTRUCTIONS = {
    "en": "Close each listening port that had no connection, leave the others open, and submit.",
    "zh": "关闭所有没有连接记录的监听端口，保留其余端口，然后提交。",
}


class NoArguments(msgspec.Struct):
    pass


class PortArguments(msgspec.Struct):
    port: int


class PortReviewEnvironment(Environment):
    name, version, subcategory = "port-review", 1, "attack-surface"
    summary: ClassVar = _INSTRUCTIONS

    def __init__(self, seed: int, scale: int, language: str = "en") -> None:
        super().__init__(seed, scale, language)
        ports = self.rng.sample(range(1024, 65536), 2 * 2**scale)
        self._unused, self._closed = set(ports[::2]), set()
        self._open = {
            port: 0 if port in self._unused else self.rng.randint(1, 99) for port in ports
        }
        self.instructions = _INSTRUCTIONS[language]
        self.budget = Budget(tool_calls=2 * len(ports), output_characters=100 * len(ports))
        self.tools = [
            Tool(
                "list_ports", "Open ports, with connection counts.", NoArguments, self._list_ports
            ),
            Tool("close_port", "Close a port.", PortArguments, self._close_port, mutates=True),
            Tool("submit", "End the episode.", NoArguments, lambda _: "Submitted."),
        ]

    def _list_ports(self, _: NoArguments) -> str:
        return "\n".join(f"{port} {count}" for port, count in sorted(self._open.items()))

    def _close_port(self, arguments: PortArguments) -> str:
        if self._open.pop(arguments.port, None) is None:
            raise ToolError(f"Port {arguments.port} is not open.")
        self._closed.add(arguments.port)
        return "Closed."

    def score_submission(self) -> SubmissionScore:
        right, wrong = len(self._closed & self._unused), len(self._closed - self._unused)
        return SubmissionScore(
            max(0, right - wrong) / len(self._unused),
            submission=sorted(self._closed),
            ground_truth=sorted(self._unused),
            reason=f"Closed {right} unused ports and {wrong} used ones.",
        )
