"""What differs between series, style and few-shot runs: the head, its batches, its loss and its figures."""
