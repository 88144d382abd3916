"""The exceptions for the library's statuses. A bad argument is a ValueError, and no memory a MemoryError."""


class Error(RuntimeError):
    """The library could not do what was asked."""


class UnsupportedError(Error):
    """The request is legal, but the device or the simulator lacks something that it needs."""


class DeviceError(Error):
    """The driver failed, or the simulator caught a kernel breaking a rule."""


def exception_for(status: int) -> type[Exception]:
    """The exception that stands for a failing tilebed_status."""
    return {1: ValueError, 2: UnsupportedError, 4: MemoryError, 6: DeviceError}.get(status, Error)
