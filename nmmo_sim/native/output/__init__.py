"""What a world shows to agents and to viewers.

`vision.py` works out what each agent sees. `frames.py` writes that into a frame, with the legal actions from
`masks.py`. For replays, `packets.py` follows one world from tick to tick, and `packet_text.py` writes its JSON.
"""
