class CallStopped(BaseException):
    """A call was not made, because the gate refused it or gave no verdict.

    It is not an `Exception`, so that it gets through libraries that would swallow one and make the call
    anyway. It is raised directly only there, with a `LoricaError` or `CallRefused` as its `__cause__`.
    Both are subclasses, so catching `CallStopped` catches every case.
    """


class LoricaError(CallStopped, Exception):
    """Lorica could not be reached, or could not do what was asked."""


class CallRefused(LoricaError):
    """The gate refused the call. The message gives the rule, the reason and what would be allowed."""

    # LiteLLM reads these to set its proxy's HTTP status, and to decide whether to retry.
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
