//! Drives the `pipe` binary as a user does.
