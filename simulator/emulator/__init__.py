"""The live emulator: a modelled drive in real time, as a Network Block Device or under a folder."""
