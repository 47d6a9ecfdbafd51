import json
import os
import sys
from typing import Any

import httpx
from openai import OpenAI

token = {"Authorization": f"Bearer {os.environ['SKILLDECK_TOKEN']}"}
deck = httpx.Client(base_url=os.getenv("SKILLDECK_URL", "http://127.0.0.1:8600"), headers=token, timeout=None)
tools = deck.get("/api/tools", params={"query": sys.argv[1]}).raise_for_status().json()
messages: list[Any] = [{"role": "user", "content": sys.argv[1]}]
for _ in range(10):
    reply = OpenAI().chat.completions.create(model=os.environ["OPENAI_MODEL"], messages=messages, tools=tools)
    messages.append(message := reply.choices[0].message.to_dict())
    if not messages[-1].get("tool_calls"):
        break
    for call in messages[-1]["tool_calls"]:
        body = {"skill_id": call["function"]["name"], "params": json.loads(call["function"]["arguments"])}
        result = deck.post("/api/execute", json=body).text
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
print(message["content"])
