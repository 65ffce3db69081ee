"""Play, rollouts, PPO, the opponent pool, and the run folder."""

from nmmo_common.moved_modules import keep_old_import_paths

keep_old_import_paths()
