"""The uses of a model file: scoring, SQL and the server."""


class UnseenValuesWarning(UserWarning):
    """Rows were scored with values unlike training's: new categories, new blanks or far numbers."""
