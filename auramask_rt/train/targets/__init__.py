"""Recognisers in a form that gradients pass through."""
