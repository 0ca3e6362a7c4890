"""Reading an experiment for people: status, history and reports."""
