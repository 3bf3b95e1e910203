"""Thin clients for Lorica, a module for each host. The `lorica` command does all the judging and sealing."""

from ._errors import CallRefused, CallStopped, LoricaError, SchemaError

__all__ = ["CallRefused", "CallStopped", "LoricaError", "SchemaError"]
