"""Other tables than the study's own: how they join it, and what is summarised from them."""
