"""Streams a tool call and its follow-up with Anthropic's SDK, and prints what it saw as JSON.

The SDK finds its key and address in the sandbox's environment.
"""

import json

from anthropic import Anthropic
from anthropic.types import Message, MessageParam, ToolParam

TIDES: ToolParam = {
    "name": "tides",
    "description": "The next high tide at a harbour",
    "input_schema": {
        "type": "object",
        "properties": {"harbour": {"type": "string"}},
        "required": ["harbour"],
        "additionalProperties": False,
    },
}


def ask(client: Anthropic, messages: list[MessageParam]) -> tuple[str, Message]:
    with client.messages.stream(model="any", max_tokens=200, tools=[TIDES], messages=messages) as stream:
        return "".join(stream.text_stream), stream.get_final_message()


def main() -> None:
    client = Anthropic(max_retries=0)
    messages: list[MessageParam] = [{"role": "user", "content": "When is high tide?"}]
    preamble, first = ask(client, messages)
    calls = [block for block in first.content if block.type == "tool_use"]
    messages.append({"role": "assistant", "content": first.content})
    messages.append(
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": call.id, "content": f"{call.input['harbour']}: noon"}
                for call in calls
            ],
        }
    )
    answer, second = ask(client, messages)
    seen = {
        "key": client.api_key,
        "texts": [preamble, answer],
        "calls": [[call.name, call.input] for call in calls],
        "stops": [first.stop_reason, second.stop_reason],
        "tokens": [second.usage.input_tokens, second.usage.output_tokens],
    }
    print(json.dumps(seen))


if __name__ == "__main__":
    main()
