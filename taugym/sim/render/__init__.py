"""One ray caster for depth, grey and RGB.

`view` culls shapes and turns the rest into the camera's terms, `hits` intersects sixteen rays at
a time with one of them, and `shading` colours the hits. `frames` draws images from these, with
the help of `culling` and `layers`, and `cells` the coarse depth grid.

Rays are compared by nearness, 1 / depth, which for a flat face is linear across the image.
"""
