"""What each column is: the words that name it, what its values look like, and its record."""
