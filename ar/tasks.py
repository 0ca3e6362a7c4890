"""Which rules give an experiment its next task."""
