"""One file a kind. A kind only fits; its stored form does the scoring."""
