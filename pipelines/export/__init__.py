"""Writing what was decided: tables, sheets, sidecars and copies. Tables in, files out."""
