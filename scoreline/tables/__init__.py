"""From a user's file to training rows: reading, features, splits and the leak guard."""
