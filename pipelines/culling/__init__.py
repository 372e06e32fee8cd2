"""Which frames belong together, and which to keep. Views in, tables out."""
