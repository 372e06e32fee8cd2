"""One training loop, one run format and one evaluation path for series, style and few-shot heads."""
