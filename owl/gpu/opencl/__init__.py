"""Devices, memory, building and launching: the use of OpenCL that every kernel shares."""
