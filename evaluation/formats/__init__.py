"""The files that an evaluation writes. Start with result_files.py.

result_files.py     the JSON file of each repeat, in the format of upstream (the NeurIPS 2023 baselines)
meta_mmo_files.py   the JSON file of a game that is played to win, in Meta MMO's format
episode_files.py    the Parquet file beside either, with a row for each life
provenance.py       the record of what was played, which is stored in the Parquet file
unfinished.py       the hidden file from which an interrupted evaluation continues
life_records.py     the NumPy record of a life, as a match and an unfinished evaluation hold it
"""
