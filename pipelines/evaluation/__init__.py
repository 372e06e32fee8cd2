"""Judging runs: figures with intervals, predictions, ablations and reports."""
