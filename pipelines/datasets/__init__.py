"""Datasets as users have them: folders, tables and Photo Triage. And how they are split."""
