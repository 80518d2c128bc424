"""One detector a module. The engine finds them here."""
