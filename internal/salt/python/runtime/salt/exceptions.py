"""The exceptions that modules raise and catch."""

from typing import Any


class SaltException(Exception):
    def __init__(self, message: Any = "", *more: Any) -> None:
        super().__init__(message, *more)
        self.message = self.strerror = str(message)


class CommandExecutionError(SaltException):
    """Also what a function of orch's raises when it fails."""

    def __init__(self, message: Any = "", info: Any = None) -> None:
        super().__init__(f"{message}: {info}" if info else message)
        self.error = self.strerror_without_changes = str(message)
        self.info = info


class SaltInvocationError(SaltException, TypeError):
    pass


class ArgumentValueError(CommandExecutionError):
    pass


class CommandNotFoundError(SaltException):
    pass


class MinionError(SaltException):
    pass


class NotImplemented(SaltException):
    pass


class SaltClientError(SaltException):
    pass


class SaltConfigurationError(SaltException):
    pass


class SaltRenderError(SaltException):
    pass


class SaltRunnerError(SaltException):
    pass


class TimeoutError(SaltException):
    pass
