"""Where tasks run, and what they may use. All of Dask's scheduling is here."""
