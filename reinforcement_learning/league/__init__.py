"""The opponents of a training run: who they are, how strong they have proved, and what their losses pay the learner.

Read opponent_pool.py first. It lists the pool's members and draws from them. episode_results.py turns an episode into
wins between its players, and ratings.py turns those into ratings. opponent_rewards.py pays for harming
opponents. Seating them is left to collection/training_seats.py.
"""
