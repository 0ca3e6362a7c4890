"""Running evaluators, reading their output, and deciding what the numbers mean."""
