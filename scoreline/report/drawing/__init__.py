"""Charts in one style, as SVG. The only code that imports matplotlib."""
