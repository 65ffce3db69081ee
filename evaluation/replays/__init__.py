"""Recording an episode as a replay, and the files that hold one."""
