"""The model file and its uses: scoring, SQL and monitoring."""


class UnseenValuesWarning(UserWarning):
    """Rows were scored with a category, or a blank, that their input never had in training."""
