"""Kind `kernel`: a smooth surface, in which cases that are alike get scores that are alike."""
