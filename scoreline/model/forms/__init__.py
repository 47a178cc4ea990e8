"""The stored forms that every kind is reduced to."""
