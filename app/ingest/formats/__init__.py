"""One module for each kind of file, each of which gives a `Table`."""
