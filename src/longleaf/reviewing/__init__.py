"""Naming a pile: what to show a person next, and keeping what they decide. The page is in `web/review/`."""
