"""Learning from a teacher or from a recording. Start with distillation.py."""
