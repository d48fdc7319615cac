"""`svmrl`, with one module for each subcommand."""
