"""The subcommands of `svmrl`, one module each."""
