about: Rewrite a dull launch post. A model scores it, so the result is an opinion and not a count of clicks.
setup:
  domain: marketing
  name: launch
  target: post.md
  evaluator: llm_judge_copy
  options: [platform=twitter]
  goal: >-
    Write a post of at most 280 characters that makes programmers try ar. The facts: you name some files and a
    metric; a model proposes changes overnight; ar measures each one and keeps or reverts it in git; your
    checkout is never touched; a gain is reported only after fresh runs confirm it; the demo needs no key.
  constraints: The facts. Invent no figures, users or quotations.
model_limits:
  max_iterations: 5
