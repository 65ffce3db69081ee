"""A module for each command, with `run(parser, arguments)`. Heavy imports wait until the flags are read."""
