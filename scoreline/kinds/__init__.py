"""One file or one folder a kind of model. A kind only fits."""
