"""What surrounds the trainer: splits, optimiser, schedule, checkpoints."""
