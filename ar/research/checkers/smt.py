"""Z3 and cvc5: hypotheses, then the negated claim. This runs in the child."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from ar import files, text
from ar.errors import ArError
from ar.research.checkers.trial import Result, Trial

T = TypeVar("T")

_TOKEN = re.compile(r';[^\n]*|"[^"]*"|\|[^|\\]*\||[^\s()";|]+|\S')
# ar chooses the options and asks the questions.
_IGNORED = ("set-logic", "set-info", "set-option", "check-sat", "echo", "exit")


def decide_z3(trial: Trial) -> Result:
    import z3

    hypotheses, everything = _scripts(files.read_text(trial.file))
    return _conclude(lambda script: _z3(z3.parse_smt2_string(script)), hypotheses, everything)


def decide_cvc5(trial: Trial) -> Result:
    return _conclude(_cvc5, *_scripts(files.read_text(trial.file)))


def decide_exported(trial: Trial) -> Result:
    """A script's claim. The premises of `Implies` are its hypotheses, and `ForAll` names its variables."""
    import z3

    (wrapped,) = z3.parse_smt2_string(trial.file.read_text(encoding="utf-8"))
    claim, hypotheses = wrapped.arg(0), []
    while True:
        if z3.is_implies(claim):
            hypotheses.append(claim.arg(0))
            claim = claim.arg(1)
        elif z3.is_quantifier(claim) and claim.is_forall():
            bound = [z3.FreshConst(claim.var_sort(i), claim.var_name(i)) for i in range(claim.num_vars())]
            claim = z3.substitute_vars(claim.body(), *reversed(bound))
        else:
            return _conclude(_z3, hypotheses, [*hypotheses, z3.Not(claim)])


def _conclude(solve: Callable[[T], tuple[str, str]], hypotheses: T, everything: T) -> Result:
    answer, more = solve(everything)
    if answer == "sat":
        return Result("refuted", "The negated claim is satisfiable.", more or "any values")
    if answer != "unsat":
        return Result("unknown", f"The solver gave up: {more}.")
    answer, more = solve(hypotheses)
    if answer == "unsat":
        return Result("error", "The hypotheses contradict each other, so they would prove anything.")
    if answer != "sat":
        return Result("unknown", f"The claim follows, but the hypotheses may contradict each other: {more}.")
    return Result("proved", "The negated claim is unsatisfiable, and the hypotheses are consistent.")


def _z3(formulas: Sequence[Any]) -> tuple[str, str]:
    """The answer, and the model or the reason for having none."""
    import z3

    solver = z3.Solver()
    solver.add(*formulas)
    answer = str(solver.check())
    if answer != "sat":
        return answer, solver.reason_unknown()
    model = solver.model()
    return answer, ", ".join(sorted(text.one_line(f"{name} = {model[name]}") for name in model.decls()))


def _cvc5(script: str) -> tuple[str, str]:
    import cvc5

    solver = cvc5.Solver(cvc5.TermManager())
    solver.setOption("produce-models", "true")
    parser = cvc5.InputParser(solver)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, f"(set-logic ALL) {script}", "claim")
    symbols = parser.getSymbolManager()
    while not (command := parser.nextCommand()).isNull():
        if "(error" in (reply := command.invoke(solver, symbols)):
            raise ArError(reply)
    answer = solver.checkSat()
    if answer.isSat():
        return "sat", ", ".join(f"{term} = {solver.getValue(term)}" for term in symbols.getDeclaredTerms())
    return ("unsat", "") if answer.isUnsat() else ("unknown", str(answer))


def _scripts(source: str) -> tuple[str, str]:
    """The source without, and with, its last assertion."""
    kept, last = list[str](), None
    for name, command in _commands(source):
        if name in _IGNORED or name.startswith("get-"):
            continue
        if name == "assert":
            last = len(kept)
        elif not name.startswith(("declare-", "define-")):
            raise ArError(
                f"({name} ...) is not supported. State one claim, with declarations and assertions."
            )
        kept.append(command)
    if last is None:
        raise ArError("Nothing is asserted. Assert each hypothesis and, last, the negated claim.")
    return "\n".join(kept[:last]), "\n".join(kept)


def _commands(source: str) -> Iterator[tuple[str, str]]:
    depth, start, name = 0, 0, ""
    for match in _TOKEN.finditer(source):
        token = match[0]
        if token.startswith(";"):
            continue
        if token in ('"', "|") or (depth == 0 and token != "("):
            raise ArError(f"This is not SMT-LIB: unexpected {text.one_line(token, 40)!r}.")
        if depth == 0:
            start, name = match.start(), ""
        else:
            name = name or token
        depth += (token == "(") - (token == ")")
        if depth == 0:
            yield name, source[start : match.end()]
    if depth:
        raise ArError(f"({name} ...) lacks a closing parenthesis.")
