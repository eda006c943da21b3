"""The one exception that the command line reports without a traceback."""


class InputError(ValueError):
    """A file, setting or model name from the user is wrong; the message says where and why."""
