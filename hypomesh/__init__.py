"""The Python interface of Hypomesh."""
