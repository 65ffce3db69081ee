"""What a world holds, its random generator, and how it is stored. Start with layout.py."""
