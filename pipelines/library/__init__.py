"""For a photographer's folder: pick the keepers, tag the styles, find similar photos."""
