"""Many independent goals on a Dask cluster. Only `cluster` and `worker` know Dask."""
