"""The photos that training reads, and the batches made from them."""
