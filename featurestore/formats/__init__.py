"""The parts of decoding: the readers of each kind of file, their metadata and their colour."""
