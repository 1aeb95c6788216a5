"""A label is a decision, with its photo, its source and its turn. A run's labels are the replay of its ledger."""
