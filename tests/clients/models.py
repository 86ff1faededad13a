"""Scripted stand-ins for the three makers' models. Each has a shell command run, or says a word."""

import json


def events(request, *items, named=True):
    request.answer("".join((f"event: {item['type']}\n" if named else "")
                           + f"data: {json.dumps(item)}\n\n" for item in items).encode(),
                   fields="Content-Type: text/event-stream\r\n")


def anthropic(request, script):
    asked = json.loads(request.read_body())
    results = [json.dumps(part["content"]) for message in asked["messages"]
               for part in message["content"]
               if isinstance(part, dict) and part["type"] == "tool_result"]
    command = asked.get("tools") and script(results)
    block, delta = (
        ({"type": "tool_use", "id": f"toolu_{len(results)}", "name": "Bash", "input": {}},
         {"type": "input_json_delta", "partial_json": json.dumps({"command": command})})
        if command else ({"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}))
    usage = {"input_tokens": 1, "output_tokens": 1}
    events(request,
           {"type": "message_start", "message": {
               "id": f"msg_{len(results)}", "type": "message", "role": "assistant", "content": [],
               "model": asked["model"], "usage": usage}},
           {"type": "content_block_start", "index": 0, "content_block": block},
           {"type": "content_block_delta", "index": 0, "delta": delta},
           {"type": "content_block_stop", "index": 0},
           {"type": "message_delta", "usage": usage,
            "delta": {"stop_reason": "tool_use" if command else "end_turn"}},
           {"type": "message_stop"})


def openai(request, script):
    if request.field("Upgrade"):
        return request.answer(b"", "426 Upgrade Required")
    asked = json.loads(request.read_body())
    results = [json.dumps(item["output"]) for item in asked["input"]
               if item.get("type") == "function_call_output"]
    command = script(results)
    item = {"type": "function_call", "call_id": f"call_{len(results)}", "name": "exec_command",
            "arguments": json.dumps({"cmd": command, "yield_time_ms": 30000})} if command else {
        "type": "message", "role": "assistant",
        "content": [{"type": "output_text", "text": "Done."}]}
    response = {"id": f"resp_{len(results)}"}
    events(request, {"type": "response.created", "response": response},
           {"type": "response.output_item.done", "item": item},
           {"type": "response.completed", "response": response})


def google(request, script):
    results = [json.dumps(part["functionResponse"])
               for content in json.loads(request.read_body())["contents"]
               for part in content["parts"] if "functionResponse" in part]
    command = script(results)
    part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}
            } if command else {"text": "Done."}
    events(request, {"candidates": [{"content": {"role": "model", "parts": [part]},
                                     "finishReason": "STOP"}]}, named=False)
