about: Tune a weak chess engine to win more short games against a greedy opponent. The win rate is noisy.
needs: [chess]
extra: examples
setup:
  domain: engineering
  name: chess
  target: engine.py
  eval: "{python} match.py"
  metric: win_rate
  direction: higher
  time_budget_minutes: 0.25
  knobs: [CAPTURE=0.0..2.0, CAUTION=0.0..2.0, RESCUE=0.0..2.0, WHIM=0.1..4.0]
  goal: Make choose() win more of the games in match.py, by playing better chess.
  constraints: The time. All 20 games together should take 15 seconds at most.
loop:
  proposer: tuner
  max_iterations: 12
  max_hours: 0.0125
