"""The engine in the shapes that other trainers take. Only the two that hold a network import torch."""
