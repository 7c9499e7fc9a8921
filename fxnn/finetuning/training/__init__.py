"""The parts of fine-tuning that need PyTorch."""
