#!/usr/bin/env python3
"""Runs small tasks on a model, and reports its success, steps and tokens. OPENAI_API_KEY is its key."""

import argparse
import json
import os
import subprocess
import tempfile
import tomllib
from dataclasses import asdict, dataclass, field
from pathlib import Path

TASK_SECONDS = 900
CHECK_SECONDS = 60
FIRST_COMMIT = "git init -q && git add . && git -c user.name=tasks -c user.email=tasks -c commit.gpgsign=false commit -qm start"


@dataclass
class Task:
    set: str
    prompt: str
    check: str
    solution: str
    setup: str = ":"
    files: dict[str, str] = field(default_factory=dict)


@dataclass
class Score:
    task: str
    set: str
    passed: bool
    steps: int
    tokens: int
    error: str | None


def shell(script: str, folder: Path, answer: str = "") -> bool:
    try:
        environment = os.environ | {"ANSWER": answer}
        return not subprocess.run(["sh", "-c", script], cwd=folder, env=environment, capture_output=True, timeout=CHECK_SECONDS).returncode
    except subprocess.TimeoutExpired:
        return False


def attempt(name: str, task: Task, options: argparse.Namespace, root: Path) -> Score:
    folder = root / "project"
    folder.mkdir()
    for path, text in task.files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    if not shell(f"{task.setup}\n{FIRST_COMMIT}", folder):
        raise SystemExit(f"error: {name} could not be set up; it needs a POSIX shell, git, sed and awk")

    # A home of its own, so that the user's servers, skills and memory play no part.
    provider = {"baseUrl": options.base_url, "model": options.model, "apiKey": os.environ.get("OPENAI_API_KEY")}
    alone = {"skills": {"enabled": False}, "memory": {"globalFile": str(root / "STRATUM.md")}}
    (root / ".stratumrc.json").write_text(json.dumps({"provider": {"providers": {"model": provider}}, "agent": {"maxIterations": 30}} | alone))
    command = [options.stratum, "run", "--output-format", "stream-json", "--deny-destructive", task.prompt]
    if not options.no_sandbox:
        command.append("--sandbox")
    environment = os.environ | {"STRATUM_HOME": str(root), "PYTHONDONTWRITEBYTECODE": "1"}
    with subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as agent:
        try:
            output = agent.communicate(timeout=TASK_SECONDS)[0]
        except subprocess.TimeoutExpired:
            agent.terminate()
            output = agent.communicate()[0]
    events = [json.loads(line) for line in output.splitlines()]
    result = events[-1]
    steps = sum(event["type"] == "request" for event in events)
    return Score(name, task.set, shell(task.check, folder, result["text"]), steps, result["usage"]["totalTokens"], result.get("error"))


def main() -> None:
    tasks = {name: Task(**fields) for name, fields in tomllib.loads(Path(__file__).with_name("tasks.toml").read_text()).items()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model")
    parser.add_argument("--only", choices=tasks, action="append")
    parser.add_argument("--set", choices=sorted({task.set for task in tasks.values()}), action="append")
    parser.add_argument("--stratum", default="stratum", type=lambda path: os.path.abspath(path) if os.sep in path else path, help="the binary")
    parser.add_argument("--no-sandbox", action="store_true", help="where there is no Landlock")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    scores = []
    for name in options.only or [name for name, task in tasks.items() if not options.set or task.set in options.set]:
        with tempfile.TemporaryDirectory() as root:
            try:
                scores.append(score := attempt(name, tasks[name], options, Path(root)))
            except FileNotFoundError:
                raise SystemExit(f"error: there is no {options.stratum}; install it, or give --stratum") from None
        if not options.json:
            verdict = "pass" if score.passed else "FAIL"
            print(f"{verdict}  {name:<24} {score.steps:>2} steps {score.tokens:>7} tokens  {score.error or ''}".rstrip(), flush=True)
    passed = sum(score.passed for score in scores)
    print(json.dumps([asdict(score) for score in scores]) if options.json else f"{passed} of {len(scores)} passed")


if __name__ == "__main__":
    main()
