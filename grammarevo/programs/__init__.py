"""Programs as flat arrays: the population, the mapper, rendering and trees."""
