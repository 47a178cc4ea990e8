"""What each column is: its origin, its type and its role."""
