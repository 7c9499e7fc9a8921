"""Users' samples and labels: reading them, fitting them to a model, and serving them in batches."""
