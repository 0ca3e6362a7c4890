about: Speed up a small text search, with its tests as the check.
setup:
  domain: engineering
  name: speed
  target: search.py
  evaluator: benchmark_speed
  eval: "{python} bench.py"
  options: [runs=1, warmup=0]  # the engine repeats runs itself, as often as the noise requires
  checks_cmd: "{python} -m unittest -q"
  time_budget_minutes: 0.25
  goal: Make search() faster, with the same results and the standard library only.
