"""Styles and similar photos. Views in, tables out."""
