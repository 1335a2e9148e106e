"""The binary wire format, with no I/O. docs/wire-format.md specifies it to the byte."""
