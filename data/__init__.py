"""What the product ships: presets, style prompts, the SIFT codebook, the default picker and page templates."""

from pathlib import Path

DATA = Path(__file__).parent
