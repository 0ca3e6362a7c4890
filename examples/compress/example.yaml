about: Tune an LZSS compressor to pack 40 kB of Python's standard library into fewer bytes.
setup:
  domain: engineering
  name: compress
  target: lzss.py
  eval: "{python} bench.py"
  metric: size_bytes
  direction: lower
  knobs: [OFFSET_BITS=6..16, LENGTH_BITS=2..8, MIN_MATCH=2..8, "LAZY=false,true"]
loop:
  proposer: tuner
  max_iterations: 30
  max_hours: 0.0125
