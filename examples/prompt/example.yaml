about: Improve a prompt that sorts support messages, against six test cases written for this example.
setup:
  domain: prompts
  name: triage
  target: prompt.md
  evaluator: llm_judge_prompt
  options: [cases=cases.jsonl, match=nocase]
  goal: >-
    A program reads the answer, so it must be the team's name and nothing else. Whatever malfunctions goes to
    bug, unless money is asked for, which goes to billing. What does not exist yet goes to feature. Access and
    ownership go to account.
  constraints: The test. State general rules, and do not quote the cases.
model_limits:
  max_iterations: 3
