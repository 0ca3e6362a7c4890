about: Tune a small neural network on generated data, then test the winner once on a holdout.
setup:
  domain: engineering
  name: training
  target: train.py
  eval: "{python} score.py"
  metric: log_loss
  direction: lower
  secondary: ["accuracy:higher"]
  holdout_cmd: "{python} holdout.py"
  time_budget_minutes: 0.1
  knobs:
    - LEARNING_RATE=0.001..0.5:log
    - INIT_SCALE=0.1..4.0:log
    - HIDDEN=2..24
    - WEIGHT_DECAY=1e-6..0.01:log
    - ANNEAL=false,true
  goal: Make train() learn a better classifier from its rows, in a few seconds, with the standard library only.
  constraints: Where the knowledge comes from. Learn from the rows; do not import data.py or copy its formula.
loop:
  proposer: tuner
  max_iterations: 25
  max_hours: 0.0125
