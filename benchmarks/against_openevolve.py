"""OpenEvolve's own cost for one iteration, with a loopback server that answers at once."""

import json
import os
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ITERATIONS = 60
EVALUATOR = """import runpy
def evaluate(path):
    return {"combined_score": 1 / runpy.run_path(path)["VALUE"]}
"""


def seconds_per_iteration(command: str, folder: Path) -> float:
    asked: list[float] = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            asked.append(time.perf_counter())
            n = len(asked)
            message = {
                "role": "assistant",
                "content": f"```python\nVALUE = {10**6 + (n if n % 10 else -n)}\n```",
            }
            body = json.dumps(
                {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
            ).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/v1"
        config = {
            "diff_based_evolution": False,
            "llm": {"api_base": address, "api_key": "none", "models": [{"name": "scripted"}]},
            "evaluator": {"cascade_evaluation": False},
        }
        (folder / "config.yaml").write_text(json.dumps(config))
        (folder / "program.py").write_text(f"VALUE = {10**6}\n")
        (folder / "evaluator.py").write_text(EVALUATOR)
        arguments = ["program.py", "evaluator.py", "--config=config.yaml", f"--iterations={ITERATIONS}"]
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "OPENAI_API_BASE": address}
        subprocess.run([command, *arguments], cwd=folder, env=env, check=True, capture_output=True)
        server.shutdown()
    steady = asked[10:]
    return (steady[-1] - steady[0]) / (len(steady) - 1)
