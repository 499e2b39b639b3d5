"""A scripted model on loopback, which speaks just enough of Anthropic's, OpenAI's and Google's streaming APIs."""

import json
import re
from contextlib import asynccontextmanager

from aiohttp import web

from interop.serving import serving


class Model:
    """Makes one call. If it is patient, it answers "Not run yet" with `countersign_wait`, as the answer asks."""

    def __init__(self, tool, arguments, is_patient):
        self._call, self._is_patient = (tool, arguments), is_patient
        self.was_asked = self.has_called = False
        self.shown = []  # for each of its calls, all that the host added to the conversation afterwards

    @asynccontextmanager
    async def running(self):
        app = web.Application(client_max_size=2**24)
        app.router.add_post("/v1/messages", self._anthropic)
        app.router.add_post("/v1/responses", self._openai)
        app.router.add_post("/v1beta/models/{model}:streamGenerateContent", self._google)
        async with serving(app) as url:
            yield url

    def _next_call(self, offered, conversation, is_call):
        """The name as the host offers it and the arguments, or None to end the turn."""
        if not offered:  # a side request, for a title or the like
            return None
        self.was_asked, self.shown = True, []
        for item in conversation:
            if is_call(item):
                self.shown.append("")
            elif self.shown:
                self.shown[-1] += json.dumps(item, ensure_ascii=False)
        if not self.shown:
            tool, arguments = self._call
        elif self._is_patient and (waiting := re.search(r"Not run yet\. (A-\d+)", self.shown[-1])):
            tool, arguments = "countersign_wait", {"id": waiting[1]}
        else:
            return None
        name = next((name for name in offered if name.endswith(tool)), None)
        self.has_called |= bool(name)
        return name and (name, arguments)

    async def _anthropic(self, request):
        body = await request.json()
        offered = [tool["name"] for tool in body.get("tools", [])]
        if call := self._next_call(offered, body["messages"], lambda message: message["role"] == "assistant"):
            block = {"type": "tool_use", "id": f"toolu_{len(self.shown)}", "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Finished."}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{len(self.shown)}", "type": "message", "role": "assistant", "model": body["model"]}
        return _stream(
            {"type": "message_start", "message": message | {"content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        )

    async def _openai(self, request):
        body = await request.json()
        namespaces = {
            tool["name"]: group["name"] if "tools" in group else None
            for group in body.get("tools", [])
            for tool in group.get("tools", [group])
            if "name" in tool
        }
        if call := self._next_call(namespaces, body["input"], lambda item: item.get("type") == "function_call"):
            item = {"type": "function_call", "call_id": f"call_{len(self.shown)}", "arguments": json.dumps(call[1])}
            item |= {"name": call[0], "namespace": namespaces[call[0]]}
        else:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Finished."}]}
        response = {"id": f"resp_{len(self.shown)}"}
        return _stream(
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        )

    async def _google(self, request):
        body = await request.json()
        offered = [tool["name"] for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])]
        call = self._next_call(offered, body["contents"], lambda content: content["role"] == "model")
        part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "Finished."}
        return _stream({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]})


def _stream(*events):
    names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
    text = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True))
    return web.Response(text=text, content_type="text/event-stream")
