"""What every layer shares: protocols, geometry, limits and the compiled-code toolkit."""
