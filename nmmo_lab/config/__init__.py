"""From defaults, a config file and flags to the typed requests that the jobs take. Nothing here knows argparse.

Start with settings.py, which lists the sections, and then layers.py, which lays their values over each other.
files.py reads a config file, and chosen.py says which of its values count. origin.py and request.py make the request
to train, and play.py the settings of the commands that only play. presets.py and precision.py choose values for the
hardware. populations.py says who a run's populations are, and what they share.

These words are used throughout:

- A *section* is a group of settings, such as `train` or `env`.
- A *layer* is the values that one source gives, such as an agent or a file, before they are validated.
- *Flags* are the settings that were given directly, whether typed on the command line or passed to a Python call.
- A *listing* is a config file with a line for every setting, such as the one that `nmmo-lab config` prints.
- *Upstream* is NeuralMMO/baselines, whose config file and flags are accepted here.
"""
