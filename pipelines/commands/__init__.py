"""The photographer's commands and the store's: each decides first, then writes."""
