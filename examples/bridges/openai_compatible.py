"""A bridge to an OpenAI-compatible server, such as Ollama or llama.cpp. It needs only the standard library.

    --model-cmd "python3 openai_compatible.py --model qwen2.5-coder"
    --model-cmd "python3 openai_compatible.py --base-url http://127.0.0.1:8080/v1"

OPENAI_API_KEY is sent if it is set. Small models are poor at tools, so a proposal is one exchange: the
model sees the targets and answers with replacements.
"""

import argparse
import http.client
import json
import os
import sys
import urllib.error
import urllib.request
from pathlib import Path

KEY = os.environ.get("OPENAI_API_KEY", "").strip()
MAX_SHOWN = 100_000

HOW_TO_EDIT = """You have no tools. Put your change in "edits". Each edit replaces "old", which must occur exactly
once in the file "path", with "new". With an empty "old", "new" becomes the whole file. The targets:"""
EDIT = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in ("path", "old", "new")},
    "required": ["path", "old", "new"],
    "additionalProperties": False,
}


class Failure(Exception):
    """`kind` is fatal, transient or broken."""

    def __init__(self, kind, message):
        super().__init__(message.replace(KEY, "[key]") if KEY else message)
        self.kind = kind


def chat(options, system, prompt, schema):
    system += f"\nAnswer with one JSON object and nothing else. Its schema: {json.dumps(schema)}"
    body = {
        "model": options.model,
        "messages": [{"role": "system", "content": system}, {"role": "user", "content": prompt}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}},
    }
    headers = {"Content-Type": "application/json", **({"Authorization": f"Bearer {KEY}"} if KEY else {})}
    url = options.base_url.rstrip("/") + "/chat/completions"
    try:
        with urllib.request.urlopen(
            urllib.request.Request(url, json.dumps(body).encode(), headers)
        ) as response:
            raw = response.read()
    except urllib.error.HTTPError as error:
        busy = error.code in (408, 429) or error.code >= 500
        kind = "transient" if busy else "fatal" if error.code in (401, 402, 403, 404) else "broken"
        raise Failure(kind, f"{url} answered {error.code}: {error.read().decode(errors='replace')}") from None
    except (ValueError, http.client.InvalidURL):
        raise Failure("fatal", "Check --base-url and OPENAI_API_KEY: one of them is malformed.") from None
    except (OSError, http.client.HTTPException) as error:
        raise Failure("transient", f"{url} did not answer: {error}") from None
    try:
        text = json.loads(raw)["choices"][0]["message"]["content"]
        return json.loads(text[text.index("{") : text.rindex("}") + 1])
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Failure("broken", f"The answer holds no JSON object: {raw.decode(errors='replace')}") from None


def is_target(path, targets):
    path = path.resolve()
    inside = any(path.is_relative_to(Path.cwd() / target) for target in targets)
    return inside and ".git" not in (part.lower() for part in path.relative_to(Path.cwd()).parts)


def show(targets):
    shown = ""
    for target in map(Path, targets):
        for path in sorted(target.rglob("*")) if target.is_dir() else [target]:
            if path.is_file() and is_target(path, targets):
                fits = len(shown) + path.stat().st_size <= MAX_SHOWN and b"\0" not in path.read_bytes()
                text = path.read_bytes().decode(errors="replace") if fits else "(not shown)"
                shown += f"\n\n=== {path} ===\n{text}"
    return shown


def apply(edit, targets):
    path, old, new = Path(edit["path"]), edit["old"], edit["new"]
    if not is_target(path, targets):
        raise Failure("broken", f"The model tried to edit {path}, which is not a target.")
    if old:
        text = path.read_bytes().decode()
        if text.count(old) != 1:
            raise Failure("broken", f"The text to replace occurs {text.count(old)} times in {path}.")
        new = text.replace(old, new)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(new.encode())


def propose(options, request):
    schema, targets = request["schema"], request["targets"]
    schema["properties"]["edits"] = {"type": "array", "items": EDIT}
    schema["required"] = [*schema.get("required", []), "edits"]
    answer = chat(options, request["system"], f"{request['brief']}\n\n{HOW_TO_EDIT}{show(targets)}", schema)
    try:
        for edit in answer.pop("edits"):
            apply(edit, targets)
    except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        raise Failure("broken", f"The model's edits cannot be applied: {error!r}") from None
    return answer


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--base-url", default="http://127.0.0.1:11434/v1", help="the default is Ollama's")
    parser.add_argument("--model", default="default", help="llama.cpp needs none")
    parser.add_argument("--free", action="store_true", help="report a cost of 0 instead of an unknown one")
    options, request = parser.parse_args(), json.load(sys.stdin)
    try:
        if request["mode"] == "propose":
            answer = propose(options, request)
        else:
            answer = chat(options, request["system"], request["brief"], request["schema"])
    except Failure as failure:
        answer = {"error": failure.kind, "message": str(failure)}
    print(json.dumps({**answer, "cost_usd": 0 if options.free else None}))


if __name__ == "__main__":
    main()
