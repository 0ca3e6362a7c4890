"""The ledger, bulky output and the experiment folder: everything ar keeps on disk."""
