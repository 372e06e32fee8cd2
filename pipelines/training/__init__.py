"""The one training loop, on cached views or end to end."""
