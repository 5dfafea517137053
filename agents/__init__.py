"""What runs on a sensor. Imports only numpy, pyzmq and msgpack."""
