"""What a world is made of, and the generators and file readers that build one."""
