"""Rust projects, built with Cargo."""
