"""Small torch modules and pure functions on tensors. No files, no Dask, no printing."""
