"""One script a stage of dvc.yaml. `scoreline upgrade` replaces this folder."""
