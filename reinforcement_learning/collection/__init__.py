"""Playing worlds to collect trajectories. Start with play.py, and then collector.py."""
