"""Each program's configuration, as a function of the settings and of where things are."""
