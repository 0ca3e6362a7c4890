# Starting points for `setup --curriculum NAME`. The evaluator must print every metric that a stage names.
web_api:
  - {name: correct, metric: pass_rate, direction: higher, goal: 1, mutations: [structural_addition, structural_replacement]}
  - {name: fast, metric: p99_ms, direction: lower, goal: 100, mutations: [structural_replacement, integration]}
  - {name: busy, metric: requests_per_second, direction: higher, mutations: [architectural, parametric]}
ml_training:
  - {name: learns, metric: train_loss, direction: lower, goal: 1, mutations: [parametric, structural_replacement]}
  - {name: generalises, metric: val_accuracy, direction: higher, goal: 0.9, mutations: [structural_addition, parametric]}
  - {name: cheap, metric: train_seconds, direction: lower, mutations: [structural_removal, parametric]}
game:
  - {name: legal, metric: illegal_moves, direction: lower, goal: 0, mutations: [structural_replacement]}
  - {name: strong, metric: win_rate, direction: higher, goal: 0.8, mutations: [structural_addition, parametric]}
  - {name: quick, metric: move_ms, direction: lower, mutations: [structural_replacement, integration]}
library:
  - {name: correct, metric: pass_rate, direction: higher, goal: 1, mutations: [structural_addition]}
  - {name: fast, metric: p50_ms, direction: lower, goal: 10, mutations: [structural_replacement]}
  - {name: lean, metric: peak_mb, direction: lower, mutations: [structural_removal]}
optimization:
  - {name: feasible, metric: violations, direction: lower, goal: 0, mutations: [structural_replacement]}
  - {name: good, metric: objective, direction: higher, mutations: [structural_addition, parametric]}
custom:
  - {name: first, metric: score, direction: higher, goal: 0.5, mutations: [structural_addition]}
  - {name: second, metric: score, direction: higher, mutations: [parametric]}
