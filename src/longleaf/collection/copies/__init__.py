"""Finding the relatives of a photo: its copies, its versions, such as crops and turns, and the frames of its burst."""
