"""Studies: claims, checks, experiments and instruments, on the same ledger and loop."""
