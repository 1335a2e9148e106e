"""The `bearingwatch-lab` command. Each subcommand is one module with `add_arguments` and `run`."""
