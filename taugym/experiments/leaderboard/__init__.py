"""Every policy, perception and physics on fixed seeds, as one page with pictures."""
