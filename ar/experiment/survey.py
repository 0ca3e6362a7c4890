"""A look at a project, to suggest how an experiment on it could be set up."""

import json
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ar import process, shell
from ar.experiment.site import names
from ar.git import checkout
from ar.git import repo as git

_RUNNERS = {".py": "python3", ".js": "node", ".mjs": "node", ".sh": "sh", ".rb": "ruby"}
_SOURCES = (
    *_RUNNERS,
    ".ts",
    ".tsx",
    ".jsx",
    ".go",
    ".rs",
    ".c",
    ".cc",
    ".cpp",
    ".java",
    ".kt",
    ".swift",
    ".php",
)
_BENCHMARK = re.compile(r"bench|(^|/)eval|perf", re.IGNORECASE)
_TEXT = re.compile(r"(prompt|copy|title|headline|draft|post|tweet|email).*\.(md|txt)$", re.IGNORECASE)
_LIST_PACKAGES = """from importlib.metadata import distributions
print(*(each.name for each in distributions() if "editable" not in (each.read_text("direct_url.json") or "")))"""
_TOOLCHAINS = {
    "Cargo.toml": ("cargo test", "cargo build --release"),
    "go.mod": ("go test -v ./...", "go build ./..."),
}


@dataclass(frozen=True)
class Survey:
    sources: list[str]
    """The largest first."""
    benchmarks: list[str]
    texts: list[str]
    test_cmd: str
    build_cmd: str
    experiments: list[str]

    @property
    def guess(self) -> dict[str, str]:
        """Values for the flags of `setup`."""
        if self.texts and not self.sources:
            prompt = "prompt" in self.texts[0].lower()
            domain, judge = ("prompts", "llm_judge_prompt") if prompt else ("content", "llm_judge_content")
            return {
                "domain": domain,
                "name": Path(self.texts[0]).stem,
                "target": self.texts[0],
                "evaluator": judge,
            }
        target = self.sources[0] if self.sources else ""
        program = next((path for path in (*self.benchmarks, target) if Path(path).suffix in _RUNNERS), "")
        guess = {
            "domain": "engineering",
            "name": Path(target).stem.strip("_"),
            "target": target,
            "evaluator": "benchmark_speed",
            "eval": run_line(program) or self.test_cmd,
            "checks": self.test_cmd,
        }
        return {key: value for key, value in guess.items() if value}


def run_line(script: str) -> str:
    """The command that runs a script; empty if its language is unknown."""
    runner = _RUNNERS.get(Path(script).suffix)
    return f"{runner} {shlex.quote(script)}" if runner else ""


def survey(folder: Path) -> Survey:
    repo = git.discover(folder)
    inside = repo.relative(folder.resolve()) or ""
    listed = git.names(
        repo.read("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", inside or ".")
    )
    paths = [path.removeprefix(inside + "/") for path in listed]
    paths = [path for path in paths if not re.search(r"(^|/)(\.|node_modules/|site-packages/)", path)]
    code = [path for path in paths if path.endswith(_SOURCES) and (folder / path).is_file()]
    tests = {path for path in code if checkout.is_test(path)}
    benchmarks = [path for path in code if _BENCHMARK.search(path) and path not in tests]
    sources = sorted(
        set(code) - tests - set(benchmarks), key=lambda path: (-(folder / path).stat().st_size, path)
    )
    test_cmd, build_cmd = _commands(folder, tests)
    return Survey(sources, benchmarks, list(filter(_TEXT.search, paths)), test_cmd, build_cmd, names(repo))


def _commands(folder: Path, tests: set[str]) -> tuple[str, str]:
    for manifest, commands in _TOOLCHAINS.items():
        if (folder / manifest).exists():
            return commands
    test = "python3 -m pytest -q" if any(path.endswith(".py") for path in tests) else ""
    with suppress(OSError, ValueError, AttributeError, TypeError):
        scripts = json.loads((folder / "package.json").read_bytes()).get("scripts", {})
        return "npm test" if "test" in scripts else test, "npm run build" if "build" in scripts else ""
    with suppress(OSError):
        return "make test" if re.search(rb"(?m)^test:", (folder / "Makefile").read_bytes()) else test, "make"
    return test, ""


def installed(folder: Path, evaluator: str) -> list[str]:
    """The packages that the measured code can use. A proposer has no way to look."""
    found: set[str] = set()
    with suppress(OSError, ValueError, AttributeError, TypeError):
        manifest = json.loads((folder / "package.json").read_bytes())
        found |= {*manifest.get("dependencies", ()), *manifest.get("devDependencies", ())}
    # A built-in's own interpreter says nothing about what it measures.
    measured = " ".join(shell.wrapped_commands(evaluator)) or ("" if "--target=" in evaluator else evaluator)
    if python := re.search(r"[\w./-]*\bpython[\d.]*(?=\s)", measured):
        listed = process.run([python[0], "-I", "-B", "-c", _LIST_PACKAGES], cwd=folder, timeout=20)
        found |= set(listed.stdout.split())
    return sorted(found - {"pip", "wheel"}, key=str.lower)
