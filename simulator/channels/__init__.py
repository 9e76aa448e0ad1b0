"""Channel models. Each makes a `Response` for any run of links."""
