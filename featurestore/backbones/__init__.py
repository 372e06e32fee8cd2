"""The networks behind the deep views: which there are, their weights, and running them fast."""
