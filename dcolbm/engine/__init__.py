"""Variational EM over the shards of a store, in process or on Dask."""
