"""The nouns that every layer shares, and the pure rules over them. No I/O."""
