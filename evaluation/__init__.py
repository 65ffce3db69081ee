"""Evaluation: playing matches between policies, and writing their result files and replays.

An evaluation has one *repeat* for each seed, and a repeat has one or more *matches* of whole episodes. In PvP, all the
players share the seats of one match. In PvE, each has a match to itself. A game is either scored by progress on tasks,
or is a *contest*, which is played to win.

    request.py      what an evaluation plays, and the names of its files
    running.py      `evaluate`, which plays the repeats and can be stopped and continued. Start here.
    match.py        one match
    results.py      from the lives of a repeat to its result files
    settings.py     the standard game, and how other games differ from it
    many_runs.py    evaluating the training runs that run_folders.py finds
    playing/        loading the players, and playing the matches in one process or in several
    protocol/       who plays, in which seats, on which tasks, and how the tasks are weighted
    formats/        reading and writing the files
    replays/        recording an episode to watch

The package `analysis` turns result files into scores, tables and figures. *Upstream* is NeuralMMO/baselines, the code
of the NeurIPS 2023 competition, whose result format and score are kept here.
"""
