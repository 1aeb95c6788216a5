"""The page for the field, which `serve` sends from a laptop and `export` writes out as an app."""
