"""A saved model: how it is stored, how it scores photos, and which photos it has seen."""
