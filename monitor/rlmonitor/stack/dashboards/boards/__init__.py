"""One module for each dashboard, and `shared` for what several of them show."""
