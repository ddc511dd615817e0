"""Trains the recurrent spiking network of thesis 11, to classify or to steer."""
