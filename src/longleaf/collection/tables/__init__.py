"""Reading folders, spreadsheets and exports, and writing tables."""
