"""Filling the store: Dask tasks, each with a decoder process, compute what is missing and write shards."""
