"""One script a stage of dvc.yaml. `scoreline upgrade` replaces this folder."""

from scoreline.core.startup import start_quickly

start_quickly()
