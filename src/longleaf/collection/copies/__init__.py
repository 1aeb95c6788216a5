"""Finding the relatives of a photo: its copies, its augmented versions and the frames of its burst."""
