"""Reading results and runs, and grouping those that can be compared.

Start with repeats.py, which reads a folder's result files, and groups.py, which sorts them into those that played the
same thing. study.py compares training runs over their seeds, with runs.py, seed_groups.py and comparisons.py.
modes.py joins files whose names differ for no good reason, and behaviour.py reads replays' metadata.

- A *repeat* is one result file, which holds one seed of an evaluation.
- Its *mode* is the label in that file's name, such as "pvp". `provenance.mode` is only ever "pve", "pvp" or unknown.
- Its *provenance* is the record of what it played: the game's settings, the tasks' goals and the policies' hashes.
- A *control* is an evaluation in which each agent is shown another task's vector, and is scored on its own task.
- A `ResultGroup` holds repeats that played the same thing. A `SeedGroup` holds runs that were trained alike.
"""
