"""Evaluations on other machines, through dask.distributed."""
