"""Synthetic faults, the demo, and fitting what ships in data/."""
