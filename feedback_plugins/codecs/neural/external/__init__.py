"""A user's own PyTorch or Keras model as a codec. Importing this imports neither framework."""
