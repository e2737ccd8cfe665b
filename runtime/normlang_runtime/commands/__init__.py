"""The commands that the runtime adds to `normlang`, through the entry-point group `normlang.commands`."""
