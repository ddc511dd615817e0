"""MobileNeTTT and its relatives: their data, definition, training and scores."""
