"""`python -m scoreline`."""

from scoreline.cli.main import main

main()
