"""The entry point for `python -m laytheory`."""

from laytheory.cli import main

main()
