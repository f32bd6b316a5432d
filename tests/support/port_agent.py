"""A scripted model for the example plug-in's port-review environment."""

import json
import re

from tests.support.mock_server import create_completion

PORT_REVIEW = {"data": "agent", "environments": ["port-review"], "language": "en"}


def choose_call(messages):
    """The next (tool, arguments), from the text of the conversation so far."""
    text = "\n".join(message.get("content") or "" for message in messages)
    if not (unused := re.findall(r"^(\d+) 0$", text, re.M)):
        return "list_ports", {}
    remaining = unused[text.count("Closed.") :]
    return ("close_port", {"port": int(remaining[0])}) if remaining else ("submit", {})


def create_tool_reply(*calls):
    tool_calls = [
        {
            "id": f"call_{index}",
            "type": "function",
            "function": {"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)},
        }
        for index, (name, a) in enumerate(calls)
    ]
    return create_completion(None, "tool_calls", tool_calls=tool_calls)


def reply_natively(call):
    return create_tool_reply(choose_call(call.body["messages"]))


def reply_in_text(call):
    if "<tool_call>" not in "".join(m["content"] for m in call.body["messages"]):
        return "I have no tools."
    name, arguments = choose_call(call.body["messages"])
    return f"Next:\n<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"
