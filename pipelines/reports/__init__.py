"""Ablations, and the one report path that they share with single runs."""
