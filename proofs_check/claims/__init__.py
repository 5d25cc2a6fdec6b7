"""The claims, a module for each topic. `catalogue` collects them."""
