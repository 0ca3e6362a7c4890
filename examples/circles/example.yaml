about: Pack 26 circles into the unit square, with the largest sum of radii.
setup:
  domain: optimization
  name: circles
  target: pack.py
  eval: "{python} -I validate.py"
  metric: sum_radii
  direction: higher
  time_budget_minutes: 1
  goal: >-
    Place 26 circles of any sizes in the unit square, without overlap, so that their radii have the largest
    sum. The last line that pack.py prints is JSON: [[x, y, radius], ...]. It may use the standard library and
    the installed packages.
  constraints: >-
    The rules of a run. It should take a minute at most. validate.py checks in exact arithmetic with no
    tolerance, so shrink the radii a little (1e-12 is enough) to cover rounding. Use fixed seeds and a fixed
    amount of work, not the clock: a result that repeats exactly needs far fewer runs to be kept.
