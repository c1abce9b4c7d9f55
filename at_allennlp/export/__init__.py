"""From a trained model to an export, which tags without torch."""
