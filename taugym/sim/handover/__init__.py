"""A person who hands a paddle to an iCub."""
