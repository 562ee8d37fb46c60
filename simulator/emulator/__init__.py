"""The live emulator: a modelled drive as a Network Block Device."""
