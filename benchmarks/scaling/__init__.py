"""The parts of `benchmarks.interfaces`: what is stored, and one table each of commands, routes and pages."""
