"""Takes batches from a job, spools them and uploads them."""
