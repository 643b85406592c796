"""The exceptions that modules raise and catch."""

from typing import Any, Type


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


class CommandNotFoundError(SaltException):
    pass


def _derive(base: Type[Exception], names: str) -> None:
    globals().update({name: type(name, (base,), {"__module__": __name__}) for name in names.split()})


# These differ only in name. Trees raise them for any purpose.
_derive(CommandExecutionError, "ArgumentValueError CheckError InvalidConfigError InvalidEntityError")
_derive(
    SaltException,
    """AuthenticationError AuthorizationError FileLockError InvalidKeyError LoaderError
    MinionError NotImplemented PkgParseError SaltCacheError SaltClientError SaltClientTimeout SaltCloudException
    SaltConfigurationError SaltDeserializationError SaltMasterError SaltRenderError SaltReqTimeoutError
    SaltRunnerError TemplateError TimedProcTimeoutError TimeoutError""",
)
_derive(
    globals()["SaltCloudException"],
    "SaltCloudConfigError SaltCloudExecutionFailure SaltCloudExecutionTimeout SaltCloudNotFound SaltCloudSystemExit",
)
