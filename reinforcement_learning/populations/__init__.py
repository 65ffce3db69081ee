"""Several learners in the same worlds, which are a run's populations. Start with trainer.py.

Each population has a trainer and a collector like those of a single policy. The populations share the worlds, the task
sampler and the pool: seats.py deals the teams to them, and collector.py shows each tick to all of them. metrics.py says
how their metrics lie in the run's, and settings.py which settings each has for itself. Those two need no torch.
"""
