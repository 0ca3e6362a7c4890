"""Setting an experiment up, and the two steps of the loop: `next` and `submit`."""
