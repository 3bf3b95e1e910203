"""Thin clients for Lorica, one module for each library. The `lorica` command decides and records calls."""

from ._errors import CallRefused, CallStopped, LoricaError, SchemaError

__all__ = ["CallRefused", "CallStopped", "LoricaError", "SchemaError"]
