"""Watching a game, from a replay or live: in the browser, or as a GIF.

Start with scenes.py, which turns nmmo's packets (packets.py) into the scenes that everything else draws. page.py packs
them into one HTML file with the scripts in web/, live.py streams them to that page, and stills.py and animation.py
paint them as pictures. endings.py words the result, names.py shortens players' names, tally.py counts the results of
live games, and metadata_check.py refuses metadata that is not the replay's own.
"""
