"""The agent `link-model`: a posterior over links, a forecast of attacks, and a guard."""
