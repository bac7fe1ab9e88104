"""What a defense is trained to lower."""
