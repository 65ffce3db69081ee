"""What a world shows: views, action masks, frames and replay packets. Start with frames.py."""
