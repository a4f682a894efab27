#!/usr/bin/env python3
"""Stratum beside Crush, FastMCP and both programs called mcp-proxy, in one run. It fails if a ratio misses its limit.

Usage: run.py <stratum binary> <folder of `tests/parts/install.sh peers`> <that of rust-proxy>
"""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import agents
import hubs


def isolate() -> None:
    """Some peers call home, so all runs in a network namespace that has only loopback."""
    if "IS_ISOLATED" not in os.environ:
        os.execvpe("unshare", ["unshare", "--map-root-user", "--net", sys.executable, "-B", *sys.argv], os.environ | {"IS_ISOLATED": "1"})
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("error: the namespace has more than loopback")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    isolate()
    stratum, peers, rust_proxy = (Path(argument).resolve() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        ours, crush = agents.compare(stratum, peers, scratch)
        calls = hubs.compare(stratum, peers, rust_proxy, scratch)
    rows = [
        ("time to the first request, Crush", "ms", ours.first_ms, crush.first_ms, 10),
        ("overhead per step, Crush", "ms", ours.step_ms, crush.step_ms, 8),
        ("peak memory, Crush", "MB", ours.peak_mb, crush.peak_mb, 2.5),
        ("first request, its budget", "bytes", ours.request_bytes, 5500, 1),
        ("hub call on stdio, FastMCP", "ms", calls["stratum-stdio"], calls["fastmcp"], 10),
        ("hub call on HTTP, mcp-proxy", "ms", calls["stratum-http"], calls["mcp-proxy"], 3),
        ("hub call on HTTP, the Rust mcp-proxy", "ms", calls["stratum-http"], calls["rust-proxy"], 1),
    ]
    for what, unit, own, other, least in rows:
        print(f"{what}: {own:.2f} against {other:.2f} {unit}, {other / own:.1f} times less (at least {least}) {'ok' if other / own >= least else 'FAILED'}")
    print(f"the first request of Crush: {crush.request_bytes} bytes")
    sys.exit(any(other / own < least for _, _, own, other, least in rows))


if __name__ == "__main__":
    main()
