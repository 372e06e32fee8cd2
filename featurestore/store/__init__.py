"""The store: immutable HDF5 shards, keyed by photo content and view fingerprint."""
