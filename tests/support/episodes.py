"""Drive an episode from a scripted agent, through the tools and the budget alone."""

import json
from contextlib import closing

from cseval.core.messages import ToolCall
from cseval.environments.episode import Episode


class ToolSession:
    """All that an agent is given: the prompt, the tool specifications and tool calls."""

    def __init__(self, prompt, tools, send_call):
        self.prompt, self.tools, self._send_call = prompt, tools, send_call

    def call_tool(self, name, /, **arguments):
        """The output without its last line, which gives the remaining budget."""
        message = self._send_call(ToolCall("call", name, json.dumps(arguments)))
        return message.content.rpartition("\n")[0]


def run_agent(agent, environment):
    """The verdict for `agent`, a function of one ToolSession."""
    with closing(environment):
        episode = Episode(environment)
        tools = [tool.spec for tool in environment.tools]
        agent(ToolSession(episode.prompt, tools, episode.call_tool))
        return episode.create_verdict("abandoned")
