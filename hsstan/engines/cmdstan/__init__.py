"""NUTS through CmdStan: the toolchain, the build cache, and the programs' inputs and outputs."""
