"""The work behind a `Protector`: changing faces, checking them, and redoing those that still match."""
