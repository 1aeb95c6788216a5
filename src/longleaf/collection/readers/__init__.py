"""Reading folders, spreadsheets and exports into a collection, and writing tables."""
