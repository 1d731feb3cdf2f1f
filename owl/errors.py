"""The failures that owl expects. The command line turns each into one message and a non-zero exit."""


class OwlError(Exception):
    """An expected failure. Its text is one line for the user, with the cause and, if there is one, the remedy."""


class DeviceError(OwlError):
    """The device or its driver cannot do the work."""


class OutOfMemoryError(DeviceError):
    """The device's memory, or the share that -maxAlloc allows, is too small. A smaller request may succeed."""


class UnsuitedDeviceError(DeviceError):
    """The device lacks what the flags ask for. Another device may have it."""


class DeviceHangError(OwlError):
    """The device stopped answering. Any further call to its driver, even at exit, may block for ever.

    It is not a DeviceError, because after one of those owl calls the driver again to try simpler kernels."""


EXPECTED = OwlError, OSError, MemoryError, ImportError  # these end in a message, and not in a traceback


def explain(error: Exception) -> str:
    """Return the one-line message for an EXPECTED error."""
    match error:
        case MemoryError():
            return "this computer is out of memory"
        case ImportError() if _is_from_opencl(error):
            return f"cannot load OpenCL ({error}): install your GPU's OpenCL driver"
        case ImportError():
            return f"cannot load a Python package ({error}): install owl again"
        case OSError(filename=source, filename2=target, strerror=reason) if target:
            return f"cannot move {source} to {target}: {reason}"
        case OSError(filename=name, strerror=reason) if name:
            return f"cannot use {name}: {reason}"
        case _:
            return str(error)


def _is_from_opencl(error: ImportError) -> bool:
    """Return True if importing pyopencl failed, as it does where the driver's library is missing."""
    return error.name == "_cl" or "opencl" in f"{error.name} {error.path} {error}".lower()
