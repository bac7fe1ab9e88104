"""Turns trained networks into files that the runtime loads, and checks them."""
