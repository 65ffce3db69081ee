"""Playing worlds, and turning that play into trajectories. Read play.py first, and then collector.py.

play.py is the one loop that training, evaluation, replays and recording share. The collector runs it, rollout.py sorts
the steps, and training_seats.py says who sits where. The other modules are what the collector keeps on the side.
"""
