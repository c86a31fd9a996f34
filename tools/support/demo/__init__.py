"""tools/demo: the shop, and the story of an agent that buys from it."""
