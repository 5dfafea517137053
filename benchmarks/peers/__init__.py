"""What Hypomesh is measured beside."""
