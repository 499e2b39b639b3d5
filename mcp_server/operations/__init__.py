"""The operations sample: the database, the shell and the files of a made-up shop, all in one folder of its own."""
