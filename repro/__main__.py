"""`python -m repro` is the `repro` command."""

from repro.cli.tool.main import main

main()
