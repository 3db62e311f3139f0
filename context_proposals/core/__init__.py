"""The values that every part shares: boxes, cameras, classes, images, settings and errors."""
