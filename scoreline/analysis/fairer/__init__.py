"""`select.require`: the most accurate model whose decisions treat protected groups alike."""
