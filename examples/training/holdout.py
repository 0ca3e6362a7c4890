"""The same score on points that no attempt was chosen by. ar keeps this file out of the worktrees."""

from data import spirals
from score import report

report(spirals(4000, seed=90210))
