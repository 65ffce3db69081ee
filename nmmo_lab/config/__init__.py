"""From defaults, a config file and flags to the typed requests that the jobs take. Nothing here knows argparse.

Start with settings.py, which lists the sections, and then layers.py, which lays their values over each other.
files.py reads a config file, and chosen.py says which of its values count. origin.py and request.py make the request
to train, and play.py the settings of the commands that only play.

"Flags" are the settings that were given directly, whether typed on the command line or passed to a Python call.
"""
