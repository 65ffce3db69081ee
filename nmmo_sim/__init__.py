"""Worlds: frames, tasks, the two engines and their vectorization."""

from nmmo_common.moved_modules import keep_old_import_paths

keep_old_import_paths()
