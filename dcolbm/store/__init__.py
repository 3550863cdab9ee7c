"""Tables on disk or in a bucket: immutable Zarr batches, listed by a manifest."""
