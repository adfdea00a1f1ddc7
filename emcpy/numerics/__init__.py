"""Compiled building blocks that know nothing about models."""
