"""The machinery that all agents share. This folder is not an agent."""
