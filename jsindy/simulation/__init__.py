"""Runs from models."""
