about: Build a calculator from SPEC.md, by planning it, writing its tests, passing them and then shortening it.
build:
  name: calculator
  spec: SPEC.md
  budget: 4
model_limits:
  max_iterations: 25
  max_usd: 5.0
