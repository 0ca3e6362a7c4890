about: Study how many comparisons quicksort makes, with claims that solvers check and experiments test.
needs: [numpy, scipy, sympy, z3, cvc5]
extra: research
study:
  name: sorting
  question: How many comparisons does quicksort make?
  scope: The first element is the pivot, as in quicksort.py.
loop:
  proposer: command
  model_cmd: "{python} replay.py"
  max_iterations: 30
  max_hours: 0.1
scripted: >-
  Scripted: replay.py stands in for the model, with claims and findings written in advance, and nothing is
  billed. The checks, runs and verdicts are real. Pass --proposer claude to let a model choose.
model_limits:
  max_iterations: 20
