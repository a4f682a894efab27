"""A model server that answers at once: with each call of its script, and then with words."""

import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TASK = "BENCHMARK: read the notes, and say when you are done."
Call = tuple[str, dict[str, str]]


@dataclass
class Step:
    body: bytes
    asked: float
    answered: float = 0


class Model(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script: list[Call] = []
        self.steps: list[Step] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """An agent drops its connections when it ends."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Model

    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        self.reply("application/json", json.dumps({"data": [{"id": "scripted"}]}))

    def do_POST(self) -> None:
        step = Step(self.rfile.read(int(self.headers["Content-Length"])), time.monotonic())
        delta: dict[str, object] = {"role": "assistant", "content": "Done."}
        # A request with no tools, such as one for a title, is no step.
        if json.loads(step.body).get("tools"):
            number = len(self.server.steps)
            self.server.steps.append(step)
            for name, arguments in self.server.script[number : number + 1]:
                function = {"name": name, "arguments": json.dumps(arguments)}
                delta = {"role": "assistant", "tool_calls": [{"index": 0, "id": f"call_{number}", "type": "function", "function": function}]}
        choices: list[dict[str, object]] = [{"delta": delta}, {"delta": {}, "finish_reason": "tool_calls" if "tool_calls" in delta else "stop"}]
        chunks = [json.dumps({"id": "1", "object": "chat.completion.chunk", "choices": [{"index": 0, **choice}]}) for choice in choices]
        stream = "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"])
        step.answered = time.monotonic()
        self.reply("text/event-stream", stream)

    def reply(self, kind: str, body: str) -> None:
        self.wfile.write(f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
