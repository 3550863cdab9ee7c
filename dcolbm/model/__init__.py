"""Laws, membership priors and criteria: array maths that knows nothing of files or Dask."""
