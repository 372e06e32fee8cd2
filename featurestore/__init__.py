"""Photos in, cached views out. Knows no labels."""
