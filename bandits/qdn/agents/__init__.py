"""The interface of an agent, and the paper's agents, each a path selector over path learners."""
