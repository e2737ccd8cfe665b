"""One reader for each format of scene."""
