"""Settings: their layers, the config file, and the flags."""
