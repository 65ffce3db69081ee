"""What made a run: its settings, tasks and code, for each stretch of its steps. Nothing here needs torch.

Start with facts.py. It says which *facts* describe a training, and its `compare_trainings` is what continuing, studies,
sweeps and summaries all ask. setting_effects.py is the table of which settings can alter the weights, and
corrections.py lists the changes of nmmo-lab that do. record.py keeps a run's history.json, edits.py has the edits that
a user declared harmless, grouping.py sorts runs into groups and names those, and wording.py puts all this into words.
populations.py joins the facts of a run's populations, and gives each its own history.
"""
