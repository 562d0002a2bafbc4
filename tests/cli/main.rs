//! Tests of the `bn` binary, as a user runs it.
