"""Making a study, and bringing one up to date. No stage depends on this code."""
