"""An agent loop for any OpenAI-compatible endpoint, with no MCP in between.

    python examples/openai_agent.py --base-url http://localhost:11434/v1 --model MODEL "QUESTION"

Run it where mcp-search-exec is installed. It sends OPENAI_API_KEY, if that is set.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys

import httpx

from mcp_search_exec import Toolbox

MAX_TURNS = 12


def tool_definitions():
    command = [sys.executable, "-m", "mcp_search_exec", "tools", "--format", "openai"]
    return json.loads(subprocess.check_output(command))


async def answer(question, base_url, model, tools):
    key = os.environ.get("OPENAI_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    endpoint = httpx.AsyncClient(base_url=base_url, headers=headers, timeout=300)
    messages = [{"role": "user", "content": question}]
    async with endpoint, Toolbox() as toolbox:
        for _ in range(MAX_TURNS):
            request = {"model": model, "messages": messages, "tools": tools}
            response = await endpoint.post("chat/completions", json=request)
            message = response.raise_for_status().json()["choices"][0]["message"]
            if not message.get("tool_calls"):
                return message["content"]
            messages.append(message)
            for call in message["tool_calls"]:
                name, arguments = call["function"]["name"], call["function"]["arguments"]
                print(f"{name} {arguments}", file=sys.stderr)
                # A failure is a reply too, worded so that the model can correct its call.
                reply = await toolbox.call(name, arguments)
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": reply.text})
    raise TimeoutError(f"no answer after {MAX_TURNS} turns")


def main():
    parser = argparse.ArgumentParser(description="Answer a question with search and code.")
    parser.add_argument("question")
    parser.add_argument("--base-url", required=True, help="the part before /chat/completions")
    parser.add_argument("--model", required=True)
    options = parser.parse_args()
    try:
        tools = tool_definitions()
        print(asyncio.run(answer(options.question, options.base_url, options.model, tools)))
    except (httpx.HTTPError, TimeoutError) as error:
        sys.exit(f"The endpoint failed: {error!r}")


if __name__ == "__main__":
    main()
