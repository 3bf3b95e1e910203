class CallStopped(BaseException):
    """A call did not go out: the gate refused it, or gave no verdict.

    It is raised as such only where a host would swallow an `Exception` and make the call anyway, and
    `__cause__` is then one of the two below. Catching it catches those too.
    """


class LoricaError(CallStopped, Exception):
    """Lorica could not be reached, or could not do what was asked."""


class CallRefused(LoricaError):
    """The gate refused. The message has the rule, the reason and what would pass."""

    # LiteLLM reads these, for its proxy's answer and to decide on a retry.
    status_code = 403
    num_retries = 0


class SchemaError(LoricaError):
    """The engine refused a schema, a tokenizer, an option or a step. `code` says which."""

    def __init__(
        self, message: str, code: str | None = None, keyword: str | None = None, path: str | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.keyword = keyword
        self.path = path
