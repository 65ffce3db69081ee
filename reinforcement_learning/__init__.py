"""Play, rollouts, PPO, the opponent pool, and the run folder."""
