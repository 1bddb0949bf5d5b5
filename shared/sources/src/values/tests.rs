//! Tests of value parsing.
