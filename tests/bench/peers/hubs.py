"""The round trip of a call to an echo tool, through each hub."""

import http.client
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import median
from typing import Any

HERE = Path(__file__).parent
ECHO = [sys.executable, "-S", str(HERE / "echo.py")]
VERSION = "2025-06-18"
WARM_UP, CALLS, RUNS = 20, 500, 5


class Client:
    """On the hub's stdio, or on HTTP if there is a port."""

    def __init__(self, hub: subprocess.Popen[bytes], port: int | None, path: str) -> None:
        self.hub, self.path, self.id = hub, path, 0
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30) if port else None
        self.headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        while self.connection and not self.connection.sock and hub.poll() is None:
            try:
                self.connection.connect()
            except ConnectionRefusedError:
                time.sleep(0.01)

    def send(self, method: str, params: dict[str, Any]) -> tuple[Any, float]:
        """The result, and the seconds until it came."""
        self.id += 1
        is_request = not method.startswith("notifications/")
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params} | ({"id": self.id} if is_request else {})).encode()
        started, response = time.perf_counter(), None
        lines: Iterable[bytes]
        if self.connection:
            self.connection.request("POST", self.path, body, self.headers)
            response = self.connection.getresponse()
            if session := response.getheader("mcp-session-id"):
                self.headers |= {"mcp-session-id": session, "mcp-protocol-version": VERSION}
            is_stream = "event-stream" in response.getheader("content-type", "")
            lines = (line[5:] for line in response if line.startswith(b"data:")) if is_stream else [response.read()]
        else:
            assert self.hub.stdin and self.hub.stdout
            self.hub.stdin.write(body + b"\n")
            self.hub.stdin.flush()
            lines = self.hub.stdout
        replies = (reply for reply in map(json.loads, filter(bytes.strip, lines)) if reply.get("id") == self.id)
        result = next(replies)["result"] if is_request else None
        seconds = time.perf_counter() - started
        if response:
            response.read()
        return result, seconds


def run(command: list[str], port: int | None, path: str, home: Path) -> float:
    environment = {"HOME": str(home), "PATH": "/usr/bin:/bin", "FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_SHOW_SERVER_BANNER": "false", "FASTMCP_LOG_LEVEL": "ERROR"}
    output = subprocess.DEVNULL if port else subprocess.PIPE
    with subprocess.Popen(command, cwd=home, env=environment, stdin=subprocess.PIPE, stdout=output, stderr=subprocess.DEVNULL, start_new_session=True) as hub:
        try:
            client = Client(hub, port, path)
            client.send("initialize", {"protocolVersion": VERSION, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}})
            client.send("notifications/initialized", {})
            tool = next(tool["name"] for tool in client.send("tools/list", {})[0]["tools"] if tool["name"].endswith("echo"))
            calls = [client.send("tools/call", {"name": tool, "arguments": {"text": str(number)}}) for number in range(WARM_UP + CALLS)]
        finally:
            os.killpg(hub.pid, signal.SIGKILL)
    if any(result["content"][0]["text"] != str(number) for number, (result, _) in enumerate(calls)):
        raise SystemExit(f"error: {command[0]} gave a wrong answer")
    return median(seconds for _, seconds in calls[WARM_UP:]) * 1000


def compare(stratum: Path, peers: Path, rust_proxy: Path, scratch: Path) -> dict[str, float]:
    """The median of each, in milliseconds. They take turns."""
    home = scratch / "hubs"
    (home / ".stratum").mkdir(parents=True)
    (home / ".stratum/.stratumrc.json").write_text(json.dumps({"mcp": {"servers": [{"name": "echo", "command": ECHO[0], "args": ECHO[1:]}]}}))
    backend = f'name = "echo"\ntransport = "stdio"\ncommand = {json.dumps(ECHO[0])}\nargs = {json.dumps(ECHO[1:])}'
    (home / "proxy.toml").write_text(f'[proxy]\nname = "bench"\n[proxy.listen]\nhost = "127.0.0.1"\nport = 7003\n[observability]\nlog_level = "error"\n[[backends]]\n{backend}\n')
    routes = {
        "stratum-stdio": ([str(stratum), "mcp", "serve"], None, ""),
        "fastmcp": ([f"{peers}/fastmcp/bin/python", str(HERE / "fastmcp_hub.py"), *ECHO], None, ""),
        "stratum-http": ([str(stratum), "mcp", "serve", "--no-auth", "--http", "7001"], 7001, "/mcp"),
        "mcp-proxy": ([f"{peers}/mcp-proxy/bin/mcp-proxy", "--port", "7002", "--log-level", "ERROR", "--", *ECHO], 7002, "/mcp"),
        "rust-proxy": ([f"{rust_proxy}/bin/mcp-proxy", "--config", "proxy.toml"], 7003, "/"),
    }
    rounds = [[run(*route, home) for route in routes.values()] for _ in range(RUNS)]
    return dict(zip(routes, map(median, zip(*rounds))))
