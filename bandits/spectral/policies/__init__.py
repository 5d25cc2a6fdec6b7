"""The policies: `interface` says what one is, and `catalogue` lists the built-in ones by name."""
