"""The page on which a person names a pile: what to show next, and keeping what they decide."""
